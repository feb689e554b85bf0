/* Each machine has its own copy of the stand-in libraries, named for its driver's version and
 * without the symbols that its driver lacks. */
#pragma once

#include "state/state.h"
#include "tool/tree.h"

/* The tree that this program is installed in: the folder above its bin/. */
struct path installed_prefix(void);
/* Fails if a setting names a function that the libraries do not have. */
int libraries_check_names(const struct machine *machine, struct error *err);
int libraries_write(const char *folder, const struct machine *machine, struct error *err);
