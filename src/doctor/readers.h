/* Hands a script or a notebook to the reader of its language. */
#pragma once

#include "doctor/kind.h"
#include "doctor/source.h"

int doctor_source(enum kind kind, const struct source *source, const struct doctor_options *options,
                  struct findings *findings, struct error *err);
