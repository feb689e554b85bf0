/* The files through which the driver grants the use and the management of MIG. */
#pragma once

#include "machine/machine.h"

#include <limits.h>

#define CAPABILITY_NODE "/dev/nvidia-caps/nvidia-cap"

struct capability {
    char file[PATH_MAX], node[PATH_MAX]; /* under /proc and under /dev, behind GPUSET_SYSROOT */
    int minor;
};

/* To create and destroy slices on every GPU. False if the driver has no such thing. */
bool config_capability(struct capability *capability);
/* Of its GPU instance and of its compute instance. The snapshot needs OBSERVE_DETAILS. */
bool slice_capabilities(const struct device *slice, struct capability pair[2]);
