/* What the caller may use: its inherited mask, and its scheduler's allocation. */
#pragma once

#include "base/error.h"
#include "machine/machine.h"

enum scheduler { NO_SCHEDULER, SCHEDULER_SLURM, SCHEDULER_PBS, SCHEDULER_LSF, SCHEDULER_FLUX };

/* Kept by UUID, so that it still holds for a later snapshot. */
struct grant {
    bool everything;
    char (*uuids)[UUID_SIZE];
    size_t count;
    int entries;      /* how many the mask names, lost GPUs among them */
    char reason[400]; /* what narrows it; if it is empty, also the next step */
};

/* `job`, if given, gets the job's id, or "". */
enum scheduler scheduler_find(const char **job);
/* SLURM_GPUS_ON_NODE, or 0. */
int slurm_gpus_on_node(void);

/* Reads the environment, and may ask CUDA in a child. What cannot be made out grants nothing. */
int grant_read(struct grant *grant, const struct machine *machine, struct error *err);
/* In the machine's order. A partitioned GPU stands beside its slices. */
void grant_devices(const struct grant *grant, const struct machine *machine,
                   struct device_list *devices);
void grant_free(struct grant *grant);
