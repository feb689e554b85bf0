/* The `links` of a machine file. */
#pragma once

#include "tool/settings.h"

/* `entries` holds every GPU's object, as a link that one end leaves out is taken from the other. */
int read_links(struct machine *machine, int gpu, json_t *const entries[], const char *place,
               struct error *err);
