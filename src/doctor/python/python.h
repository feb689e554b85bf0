/* Python programs and notebooks, which are read and never run. */
#pragma once

#include "doctor/source.h"

/* Both fail with EFBIG past 2 MiB of code or 200 levels of nesting. */
int doctor_python(const struct source *source, const struct doctor_options *options,
                  struct findings *findings, struct error *err);
int doctor_notebook(const struct source *source, const struct doctor_options *options,
                    struct findings *findings, struct error *err);
