/* Stays as a command's parent, and is as little in its way as a parent can be. */
#pragma once

#include "base/error.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct limits {
    int64_t timeout;    /* 0 for none */
    int64_t kill_after; /* from TERM to KILL */
    bool kill_leftovers;
    bool parent_signals_group; /* so the command has already got what our parent sends */
};

struct outcome {
    int wait_status;
    bool timed_out;
    int leftovers; /* how many descendants had to be ended */
};

/* Like fork: 0 in the child, which goes on to exec with the signals as they were. */
pid_t supervise_fork(struct error *err);
/* In the parent. Passes signals on, except the terminal's, which the child gets by itself. */
struct outcome supervise_wait(pid_t child, char *const environment[], const struct limits *limits);
/* If a signal killed the child, takes the same signal without a core file. Else its exit code. */
int supervise_mirror(int wait_status);
