/* The driver's files under /proc, /sys and /dev, as plain files in a state folder. */
#pragma once

#include "base/error.h"
#include "state/state.h"

int sysroot_write(const char *folder, const struct machine *machine, struct error *err);
/* Only /proc/driver/nvidia/version, where the machine has one. */
int sysroot_write_version(const char *folder, const struct machine *machine, struct error *err);
