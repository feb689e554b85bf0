/* Which devices CUDA gives a process, and in what order. */
#pragma once

#include "state/state.h"

/* `mask` and `order` are CUDA_VISIBLE_DEVICES and CUDA_DEVICE_ORDER, or NULL where unset.
 * Returns what cuInit does. */
int choose_visible(const struct machine *machine, const char *mask, const char *order,
                   struct visible *visible);
/* An MPS client picks from its server's devices, which are numbered from 0 again. */
int choose_among_served(const struct machine *machine, const struct visible *served,
                        const char *mask, struct visible *visible);
