/* Findings in a shell or sbatch script. It is judged alone, and never run. */
#pragma once

#include "doctor/source.h"

int doctor_shell(const struct source *source, const struct doctor_options *options,
                 struct findings *findings, struct error *err);
