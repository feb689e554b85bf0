/* The counts that a set of options asks for, and the requests that Slurm refuses. */
#pragma once

#include "doctor/slurm/options.h"

/* Each is 0 if it is not asked for, or COUNT_UNKNOWN. */
struct slurm_request {
    int nodes, tasks, tasks_per_node, tasks_per_gpu, cpus_per_task;
    int gres, gpus, gpus_per_node, gpus_per_task;
    bool declines_gpus; /* --gres=none or gpu:0 */
    bool shares_gpus;   /* through the mps or shard resource */
};

struct slurm_request slurm_request_of(const struct slurm_options *options);

struct slurm_refusal {
    struct extent extent;
    char why[200], fix[200];
};

/* A word that Slurm cannot read, in the options of a job or of a step. */
bool slurm_refuses_syntax(const struct slurm_options *options, struct slurm_refusal *refusal);
/* Options of a job that contradict each other. */
bool slurm_refuses_job(const struct slurm_options *options, struct slurm_refusal *refusal);
