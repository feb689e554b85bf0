/* Divides a launch's devices, and the cores near them, among its ranks. */
#pragma once

#include "machine/machine.h"

enum rank_view { VIEW_DEFAULT, VIEW_OWN, VIEW_FIRST, VIEW_ALL };

struct rank_map {
    const struct device_list *devices; /* the launch's */
    int ranks, bookings;               /* as in struct need */
    enum rank_view view;
};

void rank_devices(const struct rank_map *map, int rank, struct device_list *own);
/* What goes into the rank's mask. */
void rank_visible(const struct rank_map *map, int rank, struct device_list *visible);

/* Gives `part` of `parts` its even share of the cores in `cpus`. `core_of` maps a CPU to the lowest
 * CPU of its core: hyperthreads stay together unless cores are too few, and after that are shared.
 */
void divide_cores(cpu_set_t *cpus, const short *core_of, int part, int parts);
