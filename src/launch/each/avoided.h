/* The devices that a pool keeps off, for a while or for good. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct avoided {
    struct avoidance *entries;
    size_t count;
};

/* `uuids` is comma-separated. A duration of 0 lifts it. */
void avoided_set(struct avoided *avoided, const char *uuids, int64_t duration);
bool avoided_has(const struct avoided *avoided, const char *uuid);
/* Forgets those whose time is up, and tells whether there were any. */
bool avoided_expire(struct avoided *avoided);
int64_t avoided_next_end(const struct avoided *avoided);
void avoided_free(struct avoided *avoided);
