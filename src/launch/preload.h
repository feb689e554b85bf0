/* Prepares the environment in which a command runs under the shim. */
#pragma once

#include "base/error.h"

#include <limits.h>

struct trace_log {
    int fd; /* open for reading, at the start */
    char path[PATH_MAX];
};

/* Makes an empty log, and sets the variables that send a command's records there. The caller
 * closes and removes it. */
int preload_prepare(struct trace_log *log, struct error *err);
