/* Writing and removing the files of a state folder. */
#pragma once

#include "base/error.h"

#include <limits.h>
#include <sys/types.h>

/* Too long a path becomes an empty one, which nothing can open. */
struct path {
    char text[PATH_MAX];
};

__attribute__((format(printf, 1, 2))) struct path path_of(const char *format, ...);
/* Makes the folders above it too. Readers see the old file or the whole new one. */
int put_file(const char *path, mode_t mode, const void *bytes, size_t count, struct error *err);
__attribute__((format(printf, 3, 4))) int put_text(const char *path, struct error *err,
                                                   const char *format, ...);
int put_symlink(const char *path, const char *target, struct error *err);
/* Follows no link, as other users can write inside. */
void remove_tree(int parent, const char *name);
/* Reports errno. Returns -1. */
int cannot_write(const char *path, struct error *err);
