/* Shared libraries that are loaded at run time into a struct of function pointers. */
#pragma once

#include "base/error.h"

#include <stdbool.h>
#include <stddef.h>

struct symbol {
    const char *name;
    size_t offset; /* of its pointer, which stays NULL if the library lacks it */
    bool required;
};

/* Fails with ENOENT and the loader's words, or with ENOSYS and the name of a required symbol. */
int library_load(const char *soname, const struct symbol *symbols, size_t count, void *functions,
                 struct error *err);
