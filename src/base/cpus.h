/* Sets of CPUs, in the kernel's list form: 0-31,64-95. */
#pragma once

#include "base/text.h"

#include <sched.h>

bool cpus_parse(const char *list, cpu_set_t *cpus);
bool cpus_read(const char *path, cpu_set_t *cpus);
void text_add_cpus(struct text *text, const cpu_set_t *cpus);
