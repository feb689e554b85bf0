/* One task of a list, and how a try of it ended. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct task {
    int64_t number;   /* its place in the whole list, from 1 */
    char **arguments; /* one of each group, in one block */
    char *command;    /* printable, and the same on every device: the journal's key */
    int tries;        /* how often it has been started */

    /* The schedule's. */
    struct task *next;
    struct station *failed_at;
    int failures, last_status;
    bool is_probe, timed_out;
    int64_t failed_when;
};

enum verdict { TASK_SUCCEEDED, TASK_FAILED, TASK_TIMED_OUT, TASK_INTERRUPTED, TASK_LOST };

struct ending {
    enum verdict verdict;
    int wait_status;        /* means nothing for a lost task */
    int64_t started, ended; /* since 1970 */
};

/* Takes the arguments, even on failure. */
struct task *task_new(int64_t number, char **arguments);
void task_free(struct task *task);

/* 96 bits of a command, so that a million of them fit in memory. */
struct fingerprint {
    uint32_t words[3];
};

struct fingerprint fingerprint_of(const char *command);

struct text;
/* Where --output-dir keeps the task's output, less .out or .err. The name has the command's
 * fingerprint too, since an edited list numbers its tasks differently. */
void text_add_output_stem(struct text *text, const char *folder, const struct task *task);
