/* The machines that have a name. */
#pragma once

#include <jansson.h>
#include <stdio.h>

struct builtin;

const struct builtin *builtin_find(const char *name);
void builtins_list(FILE *out);
/* As a machine file, which the caller owns. NULL when memory is short. */
json_t *builtin_describe(const struct builtin *builtin, const char *host);
