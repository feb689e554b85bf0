/* Judges one file by itself, without running it or looking at this machine. */
#pragma once

#include "doctor/source.h"

/* Adds the findings, ranked. `name` must outlive them. */
int doctor_file(int fd, const char *name, const struct doctor_options *options,
                struct findings *findings, struct error *err);
