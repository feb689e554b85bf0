/* A machine's GPU instances at its start and after a reboot, and their files. */
#pragma once

#include "base/error.h"
#include "state/state.h"

/* A machine file lists slices and no places, so this finds places that fit. */
void partition_from_slices(struct machine *machine, int gpu);
/* Does nothing on a machine without MIG. */
int capabilities_write(const char *folder, const struct machine *machine, struct error *err);
int partitions_reboot(const char *folder, struct machine *machine, struct error *err);
