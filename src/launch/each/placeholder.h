/* {}, {2}, {/.}, {#}, {%} and the rest, as in GNU parallel; and {uuids}. */
#pragma once

#include "launch/each/template.h"

struct placeholder {
    enum { OF_ARGUMENTS, OF_NUMBER, OF_SLOT, OF_UUIDS } kind;
    int group; /* from 1; 0 for all */
    bool no_folder, no_extension, only_folder;
    size_t length; /* in the template */
};

/* Does one start at `at`? */
bool placeholder_at(const char *at, struct placeholder *found);
/* Appends each of its values with a NUL after it. `at` is its place in the template. */
void placeholder_values(const struct placeholder *placeholder, const char *at,
                        const struct filling *filling, struct text *values);
