/* Counts failed allocations, for results that are put together from too many pieces to check each.
 */
#pragma once

#include <stddef.h>

/* Returns what an allocation gave, and counts it if that is NULL. */
void *noting_shortage(void *allocated);
void *noting_malloc(size_t size);
unsigned memory_shortages(void);
