/* Removes the slices that this user's gpuset has cut, once nothing uses them. */
#pragma once

#include "ledger/cuts.h"
#include "machine/observer.h"

/* With the GPU's layout locked and a fresh look. Returns 1 if the cut is gone, 0 if it is in use.
 */
int cut_remove(struct observer *observer, const struct ledger *ledger,
               const struct occupants *occupants, const struct cut *cut);
/* For a watcher, whose lease no longer counts. Stays behind for the cuts that others still use. */
void cuts_reclaim_after(const struct ledger *ledger, const char *lease, const struct cut *cuts,
                        size_t count);
/* For what a killed watcher leaves behind. True if it removed one. */
bool cuts_tidy(const struct ledger *ledger);
