/* The LIST of --device and --from: ids, ranges, UUIDs and unique UUID prefixes. */
#pragma once

#include "base/error.h"
#include "machine/machine.h"

/* Unlike a mask, a list with one bad entry is an error. A repeat counts once. */
int device_names_parse(const struct machine *machine, const char *names, struct device_list *list,
                       struct error *err);
/* The same for whole GPUs: a slice stands for its GPU, and NULL for all. */
int gpu_names_parse(const struct machine *machine, const char *names, struct device_list *gpus,
                    struct error *err);
