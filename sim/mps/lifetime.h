/* A daemon or server that was never told to quit ends with its machine. */
#pragma once

#include "state/state.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { LOOK_FOR_MACHINE_MS = 500 };

static inline bool machine_is_there(void)
{
    char path[4096];
    snprintf(path, sizeof path, "%s/" STATE_FILE, getenv(STATE_VARIABLE));
    return access(path, F_OK) == 0;
}
