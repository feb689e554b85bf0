/* The `processes` of a machine file. */
#pragma once

#include "tool/settings.h"

/* Read a GPU's entry before those of its slices. */
int read_processes(struct machine *machine, int number, json_t *entry, const char *place,
                   struct error *err);
