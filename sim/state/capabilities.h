/* The capability files of MIG instances, under /proc and /dev in the machine's sysroot. */
#pragma once

#include "state/state.h"

enum { CONFIG_MINOR = 1, MONITOR_MINOR = 2, WHOLE_INSTANCE = -1 };

#define CAPABILITIES "/sysroot/proc/driver/nvidia/capabilities"
#define CAPABILITY_NODES "/sysroot/dev/nvidia-caps"
#define CAPABILITY_TEXT "DeviceFileMinor: %d\nDeviceFileMode: %d\nDeviceFileModify: 1\n"

struct capability {
    int gpu_minor, gpu_instance;
    int compute_instance; /* or WHOLE_INSTANCE */
};

int capability_minor(struct capability capability);
/* Any user may do these. A sysroot that a test has damaged is left as it is. */
void capability_add(const char *folder, struct capability capability);
void capability_remove(const char *folder, struct capability capability);
