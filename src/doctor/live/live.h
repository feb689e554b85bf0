/* Judges this machine, with this shell or with a running process and its children. */
#pragma once

#include "base/error.h"
#include "doctor/findings.h"

#include <stdint.h>
#include <sys/types.h>

/* `pid` is 0 for this shell. Each call of the driver gets `limit` to answer. Adds the findings,
 * ranked, and appends one line on what was seen to `summary`. */
int doctor_live(pid_t pid, int64_t limit, struct findings *findings, struct text *summary,
                struct error *err);
