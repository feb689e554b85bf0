/* Single changes to MIG. `gpu` is a position, and NVML must have stayed open since the look. */
#pragma once

#include "machine/observer.h"

#define NEEDS_CAPABILITY                                                                           \
    "only root may create and destroy slices, unless an administrator has run: sudo gpuset mig delegate GROUP"

/* With its compute instances, or not at all. Fills in its id. */
int instance_create(struct observer *observer, int gpu, struct mig_instance *instance,
                    struct error *err);
/* Fails with EBUSY if a process has come to use it. */
int instance_destroy(struct observer *observer, int gpu, const struct mig_instance *instance,
                     struct error *err);
/* Fails with EINPROGRESS if the mode will change only at the next reset. */
int mig_switch(struct observer *observer, int gpu, bool enabled, struct error *err);
