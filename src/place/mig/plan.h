/* The steps from a GPU's instances to a layout. */
#pragma once

#include "place/lease.h"
#include "place/mig/layout.h"

struct mig_plan {
    struct instances keep, destroy, create;
    int surplus; /* how many are kept only because they are in use */
};

/* What is on the machine: the leases may be none. */
struct occupants {
    const struct machine *machine;
    const struct lease *leases;
    size_t lease_count;
};

/* Is the device leased or used? `who`, if given, gets "pid 4711 (python) uses 0:1". */
bool is_occupied(const struct occupants *occupants, int device, struct text *who);
/* The same for any slice of an instance of that GPU. */
bool instance_is_occupied(const struct occupants *occupants, int gpu,
                          const struct mig_instance *instance, struct text *who);
/* Keeps every instance that is occupied, and as many of the wanted as it can. Fails with EBUSY if
 * occupied ones are in the way, else with EINVAL; the text then has the nearest that fit. */
int mig_plan(const struct grid *grid, const struct occupants *occupants, int gpu,
             const struct layout *layout, struct mig_plan *plan, struct error *err);
