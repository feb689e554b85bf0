/* --bind-cpus. Nothing here widens the affinity that we inherited. */
#pragma once

#include "launch/rank.h"
#include "launch/seat.h"

/* The CPUs near the seat's devices. A rank gets its own part of them: it divides them with the
 * ranks of `map` that want the same, or with all its siblings if `map` is NULL. */
void seat_choose_cpus(struct seat *seat, const struct machine *machine, const struct rank *rank,
                      const struct rank_map *map);
