/* The life of this user's daemons. One serves a job's set of devices for as long as it has users:
 * leases, or `gpuset mps start`. */
#pragma once

#include "control/mps/record.h"
#include "machine/machine.h"

/* Adds the user, and starts the daemon unless it runs. `devices` are in the machine's order. */
int mps_join(const struct ledger *ledger, const char *user, const struct machine *machine,
             const struct device_list *devices, char folder[PIPES_SIZE], struct error *err);
/* For a watcher: takes the lease from every daemon, and stops those that nobody else uses once
 * their last client has gone. */
void mps_leave(const struct ledger *ledger, const char *lease, const char *known_folder);
/* Stops the daemons whose users and clients have all gone, which a killed watcher leaves behind.
 * True if there was one. */
bool mps_tidy(const struct ledger *ledger);

/* Ends the standing of the daemon in that folder. Returns 1 if it has stopped, or 0 if leases keep
 * it. Fails with EBUSY if it has clients, unless `force` cancels them. */
int mps_end_standing(const struct ledger *ledger, const char *folder, bool force,
                     struct error *err);
/* Does `gpuset mps start` keep the daemon in that folder? */
bool mps_is_standing(const struct ledger *ledger, const char *folder);
