/* What the Slurm plugin's prolog did for a job: a file of root's, for its tasks and its epilog. */
#pragma once

#include "base/error.h"
#include "machine/machine.h"

#include <limits.h>

#define PROLOG_COMMAND "slurm-prolog"
#define EPILOG_COMMAND "slurm-epilog"
enum { OPTION_SIZE = 512 };

struct job_state {
    char mig[OPTION_SIZE], mode[OPTION_SIZE]; /* as the user asked, or empty */
    char error[768];
    bool ready;
    int count;
    struct job_gpu {
        char uuid[UUID_SIZE];
        int index;                 /* Slurm's */
        char file[256];            /* its device file, as gres.conf names it */
        char was_mig[OPTION_SIZE]; /* a layout, or empty for MIG off */
        enum compute_mode was_mode;
        char slices[1024]; /* UUIDs between commas */
    } gpus[MOST_GPUS];
};

char *job_state_path(char path[PATH_MAX], const char *folder, unsigned job);
/* Fails with ENOENT if the job has none. Trusts only a file that the folder's owner wrote. */
int job_state_read(struct job_state *state, const char *path, struct error *err);
int job_state_write(const struct job_state *state, const char *path, struct error *err);
/* The slices of the GPUs that Slurm shows a task in `mask`. */
void text_add_task_slices(struct text *text, const struct job_state *state, const char *mask);
