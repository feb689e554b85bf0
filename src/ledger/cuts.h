/* The records of slices cut on demand. Each is written before its slice is made. */
#pragma once

#include "ledger/folder.h"
#include "place/mig/uncut.h"

/* Every user's, of this boot. The caller frees the list. */
int cuts_read(const struct ledger *ledger, struct cut **cuts, size_t *count, struct error *err);
/* Gives a new one its name, and rewrites one that has a name. */
int cut_save(const struct ledger *ledger, struct cut *cut, struct error *err);
void cut_forget(const struct ledger *ledger, const struct cut *cut);
/* Takes the text apart in place. A cut of another boot has no GPU. */
bool cut_parse(char *text, struct cut *cut);
