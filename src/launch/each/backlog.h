/* The tasks of a list that have not succeeded in an earlier run. */
#pragma once

#include "launch/each/journal.h"
#include "launch/each/task_list.h"
#include "launch/each/template.h"

struct backlog {
    const struct template *template;
    struct task_list list;
    struct journal journal;
    struct task *next; /* for the caller to take */
    int64_t skipped;
};

/* Fills `next`, if the list has read far enough. */
int backlog_advance(struct backlog *backlog, struct error *err);
bool backlog_ended(const struct backlog *backlog);
/* How many tasks this run will have had at its end, as far as that can be told; or -1. */
int64_t backlog_total(const struct backlog *backlog);
void backlog_free(struct backlog *backlog);

/* Gives the task its command. Frees it on failure. */
int task_name(struct task *task, const struct template *template, struct error *err);
