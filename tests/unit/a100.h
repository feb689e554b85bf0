/* Grids for the tests and the benchmark of MIG placement. */
#pragma once

#include "machine/grid.h"

/* The five basic profiles, and with six also the 1g of double memory. */
static inline struct grid a100_grid(int profile_count)
{
    const int64_t eighth = INT64_C(5) << 30;
    return (struct grid){.units = 8,
                         .profile_count = profile_count,
                         .profiles = {{"1g.5gb", "", 19, 1, 7, 1, 0x7f, eighth},
                                      {"2g.10gb", "", 14, 2, 3, 2, 0x15, 2 * eighth},
                                      {"3g.20gb", "", 9, 3, 2, 4, 0x11, 4 * eighth},
                                      {"4g.20gb", "", 5, 4, 1, 4, 0x01, 4 * eighth},
                                      {"7g.40gb", "", 0, 7, 1, 8, 0x01, 8 * eighth},
                                      {"1g.10gb", "", 15, 1, 4, 2, 0x55, 2 * eighth}}};
}
