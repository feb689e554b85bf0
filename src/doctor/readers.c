#include "doctor/readers.h"

#include "doctor/python/python.h"
#include "doctor/shell/shell.h"

typedef int (*reader)(const struct source *source, const struct doctor_options *options,
                      struct findings *findings, struct error *err);

static const reader readers[] = {
    [KIND_SHELL] = doctor_shell,
    [KIND_TEXT] = NULL,
    [KIND_PYTHON] = doctor_python,
    [KIND_NOTEBOOK] = doctor_notebook,
};

int doctor_source(enum kind kind, const struct source *source, const struct doctor_options *options,
                  struct findings *findings, struct error *err)
{
    return readers[kind] ? readers[kind](source, options, findings, err) : 0;
}
