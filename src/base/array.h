/* Growing arrays, each kept as a pointer and a count. */
#pragma once

#include <stddef.h>

void *array_push(void *items_address, size_t *count, size_t item_size);

/* Appends one zeroed item and returns it, or NULL when memory is short. Items may move. */
#define ARRAY_PUSH(items, count)                                                                   \
    ((__typeof__(items))array_push(&(items), &(count), sizeof(__typeof__(*(items)))))
