/* Which devices CUDA gives a process, and in what order. */
#pragma once

#include "state/state.h"

enum { MAX_VISIBLE = 64 };

struct visible {
    int devices[MAX_VISIBLE]; /* by ordinal */
    int count;
};

/* `mask` and `order` are CUDA_VISIBLE_DEVICES and CUDA_DEVICE_ORDER, or NULL where unset.
 * Returns what cuInit does. */
int choose_visible(const struct machine *machine, const char *mask, const char *order,
                   struct visible *visible);
