/* A machine file, the output of `gpuset ls --json`, becomes a machine. */
#pragma once

#include "tool/settings.h"

/* "-" is standard input. The caller owns the result. */
json_t *machine_file_read(const char *path, struct error *err);
/* `machine` starts zeroed. `host` seeds the UUIDs that the description leaves out. */
int machine_from_json(struct machine *machine, json_t *description, const char *host,
                      struct error *err);
/* The same for the same arguments, and shaped like the driver's. */
