/* The nodes of the Slurm job that we run in, and how to start one step on each. */
#pragma once

#include "base/error.h"
#include "base/text.h"

struct job_node {
    char name[256];
    int gpus;
};

/* Has the job nodes that this process cannot reach without srun? */
bool allocation_reaches_further(void);
/* Those that have GPUs. The caller frees the list. */
int allocation_read(struct job_node **nodes, size_t *count, struct error *err);
/* How many GPUs or slices a line of `scontrol show job -d` gives each of its nodes. */
int gpus_in_job_line(const char *line);

/* An srun that gives `command` all that the job has on the node. Both are one block, or NULL. */
char **step_words(const struct job_node *node, char *const command[]);
char **step_environment(void);
