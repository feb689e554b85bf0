/* This process as an MPS client. */
#pragma once

#include "state/mps.h"

/* Leaves `welcome->server` 0, and succeeds, if no daemon is there. Returns what cuInit does. */
int mps_attach(struct mps_welcome *welcome);
/* The code that every call fails with once the client is terminated or its server is dead. */
int mps_verdict(void);
/* What this process may allocate on the device at `ordinal`. */
int64_t mps_memory_limit(int ordinal);
