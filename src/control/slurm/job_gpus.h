/* Sets up a Slurm job's GPUs and puts them back. This runs as root, in the environment that slurmd
 * gives a prolog, and reads nothing of the user's but the two values, which it checks again. */
#pragma once

#include "control/slurm/job_state.h"
#include "machine/observer.h"

/* Records a failure in the job's state, where its tasks find it. */
int job_gpus_prepare(struct observer *observer, const char *folder, unsigned job, const char *mig,
                     const char *mode, struct error *err);
/* May be repeated. Fails only if a GPU stays unfit for the next job. */
int job_gpus_restore(struct observer *observer, const char *folder, unsigned job,
                     struct error *err);
