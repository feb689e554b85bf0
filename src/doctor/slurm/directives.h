/* #SBATCH lines, read by sbatch's rules and not the shell's. */
#pragma once

#include "doctor/slurm/options.h"

/* A line that looks like a directive, and that sbatch passes over without a word. */
struct ignored_directive {
    struct arg line;     /* the whole line; the extent is the marker's */
    const char *options; /* what follows the marker */
    enum {
        IGNORED_LATE,      /* after the first command */
        IGNORED_MISSPELT,  /* #sbatch, #SBTACH, indented */
        IGNORED_COMMENTED, /* "# SBATCH", which is also how people turn one off */
    } why;
    struct ignored_directive *next;
};

struct slurm_directives {
    struct arg *words; /* of all directives, as one command line */
    size_t word_count;
    bool unmatched_quote; /* in the last word */
    struct extent first_command;
    struct ignored_directive *ignored;
};

/* `comments` are the shell's: a directive inside a here-document belongs to another script. */
void slurm_directives_read(struct slurm_directives *directives, struct pool *pool, const char *text,
                           const struct comment *comments, int version);
