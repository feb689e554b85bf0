/* Lets the ranks of one launch through one at a time, so that only the first reserves. */
#pragma once

#include "ledger/folder.h"

/* Blocks. Returns a descriptor that holds the gate until it is closed, or -1. */
int gate_enter(const struct ledger *ledger, pid_t launcher, struct error *err);
