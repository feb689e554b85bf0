/* Brings a GPU to a layout. Every step starts from what the driver reports, so after a crash the
 * same call finishes the job. The observer must want OBSERVE_GRIDS. */
#pragma once

#include "machine/observer.h"
#include "place/mig/plan.h"

struct mig_goal {
    char gpu[UUID_SIZE];
    enum { MIG_ON, MIG_OFF, MIG_OFF_IF_ALLOWED } mode;
    struct layout layout;
};

/* The GPU as it is, with the places of its instances. */
void mig_goal_of(const struct machine *machine, int gpu, struct mig_goal *goal);
/* Changes nothing, and returns the GPU's position. `grid` gets the GPU's, and `assumed` what had to
 * be assumed of it. */
int mig_foresee(const struct occupants *occupants, const struct mig_goal *goal, struct grid *grid,
                unsigned *assumed, struct mig_plan *plan, struct error *err);
/* Looks, changes, and reads the result back into the snapshot. Undoes nothing on failure. */
int mig_reach(struct observer *observer, const struct occupants *occupants,
              const struct mig_goal *goal, struct error *err);
/* The same for several GPUs, which on failure are all put back. A pending reset stays pending. */
int mig_reach_all(struct observer *observer, const struct occupants *occupants,
                  const struct mig_goal *goals, int count, struct error *err);
