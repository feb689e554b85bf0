/* The crew of a Slurm job: one srun step for each node, in which a worker runs that node's pool. */
#pragma once

#include "launch/each/crew.h"

/* `worker` is the command of each step. NULL on failure. */
struct crew *cluster_open(char *const worker[], struct listener *listener, struct error *err);
