/* Reads the machine through NVML. Every call here runs under the watchdog. */
#pragma once

#include "machine/machine.h"
#include "machine/nvml_api.h"
#include "machine/policy.h"

/* Identity, health, modes, memory and processes are always read. */
enum {
    OBSERVE_LINKS = 1,
    OBSERVE_DETAILS = 2, /* minor, capability, utilization */
    OBSERVE_GRIDS = 4,
};

/* Start from {.machine, .wanted}, with a zeroed machine. */
struct observer {
    struct machine *machine;
    unsigned wanted;
    const struct policy *policy; /* or NULL */
    struct nvml nvml;
    nv_device handles[MOST_DEVICES];
    int64_t took; /* how long the last look took */
};

/* Starts NVML if need be, and leaves it open. */
int observer_look(struct observer *observer, struct error *err);
/* Reads one device's state again. NVML must have stayed open since the last look. */
int observer_look_at(struct observer *observer, int device, struct error *err);
/* Is the slice still the one in the snapshot? True if NVML has been closed since. */
bool observer_still_sees(struct observer *observer, int slice);
/* An open NVML blocks resets and MIG changes, so nobody waits or execs with it. */
void observer_close(struct observer *observer);

/* One look, with NVML closed afterwards. */
int machine_observe(struct machine *machine, unsigned wanted, struct error *err);

/* The parts of a look that have files of their own. */
int observe_processes(struct observer *observer, int device, struct error *err);
void observe_links(struct observer *observer);
void observe_grid(struct observer *observer, int gpu);
