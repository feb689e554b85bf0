/* Removes the slices that this user's gpuset has cut, once nothing uses them. */
#pragma once

#include "ledger/cuts.h"
#include "machine/observer.h"

/* For a watcher, whose lease no longer counts. Stays behind for the cuts that others still use. */
void cuts_reclaim_after(const struct ledger *ledger, const char *lease, const struct cut *cuts,
                        size_t count);
/* For what a killed watcher leaves behind. True if it removed one. With `waits` it sits out
 * another's change of the layout; a claim must not, as the change may be its own. */
bool cuts_tidy(const struct ledger *ledger, bool waits);
