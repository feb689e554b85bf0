/* The syntax tree of a POSIX or bash script. Any text parses: what fits nowhere is passed over. */
#pragma once

#include "doctor/pool.h"

enum { SHELL_DEEPEST = 64 };

struct extent {
    size_t start, length;
};

struct part {
    enum { PART_TEXT, PART_PARAMETER, PART_COMMANDS, PART_ARITHMETIC } kind;
    bool quoted;
    const char *text;       /* the literal, or the parameter's name */
    char prefix;            /* the # of ${#name}, or the ! of ${!name} */
    char operation[3];      /* the :- of ${name:-operand} */
    struct word *subscript; /* of ${name[subscript]} */
    struct word *operand;   /* also the expression of $((...)) */
    struct node *commands;
    struct part *next;
};

struct word {
    struct part *parts;
    struct extent extent;
    const char *assigns; /* the NAME of NAME=..., which `parts` then leave out */
    bool appends, is_array, is_element;
    struct word *elements; /* of NAME=(...) */
    struct word *next;
};

enum node_kind {
    NODE_SIMPLE,     /* words */
    NODE_CHAIN,      /* body: commands joined by && and || */
    NODE_PIPELINE,   /* body */
    NODE_SUBSHELL,   /* body */
    NODE_GROUP,      /* body */
    NODE_IF,         /* body: arms, each with a condition (none for else) and a body */
    NODE_CASE,       /* words: the subject; body: arms, each with words and a body */
    NODE_ARM,        /* see above */
    NODE_WHILE,      /* condition, body; words: the step of for ((;;)) */
    NODE_FOR,        /* name, words, body */
    NODE_FUNCTION,   /* name, body */
    NODE_ARITHMETIC, /* words: the expression */
};

struct node {
    enum node_kind kind;
    bool background, negated;
    bool after_or; /* in a chain: || comes before it, not && */
    const char *name;
    struct word *words;
    struct word *input;  /* a here-document or here-string */
    struct word *output; /* the file after > */
    struct node *condition, *body, *next;
};

struct comment {
    struct extent extent;
    struct comment *next;
};

struct syntax {
    struct node *commands;
    struct comment *comments;
    bool too_deep;
};

/* The tree is of no use if it is too deep, or if the pool has failed. */
struct syntax shell_parse(struct pool *pool, const char *text, size_t length);

/* The length of the variable name that `text` starts with, or 0. */
size_t shell_name_length(const char *text);
