/* The ranks of a launch on one node. The first to arrive leases the devices of all, for as long as
 * their launcher lives, and each rank then takes a nested lease on its own part. */
#pragma once

#include "launch/rank.h"
#include "launch/seat.h"
#include "ledger/claim.h"

/* Has the launcher given this rank a mask of its own? It then claims alone. */
bool rank_is_bound(const struct rank *rank, const struct site *site, const struct request *request);
/* Fails with EDOM in every bound rank if they cannot all have a device, so that none starts. */
int bound_ranks_fit(const struct rank *rank, const struct request *request, struct error *err);

struct team {
    char id[LEASE_ID_SIZE]; /* of the launch's lease */
    struct device_list devices;
    struct need need;
};

/* Under the gate: 1 if a sibling has reserved already, 0 if not, or -1. */
int team_find(struct team *team, const struct site *site, const struct request *request,
              const struct rank *rank, struct error *err);
/* Makes the granted claim the launch's lease. The caller lets go of the claim's lock. */
int team_found(struct team *team, const struct claim *claim, const struct rank *rank,
               struct error *err);
/* Publishes this rank's lease on `seat->own`, with the note and command of `record`.
 * Returns 1, or 0 if another command of this rank has the devices, or -1. */
int team_join(const struct team *team, const struct site *site, const struct lease *record,
              struct seat *seat, struct error *err);
/* What to change when the ranks outnumber the devices. */
void text_add_rank_advice(struct text *text, const struct rank *rank,
                          const struct request *request);
