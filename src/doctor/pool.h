/* Memory that is released all at once: everything made while one script is read. */
#pragma once

#include "base/text.h"

/* Start from {0}. A failed allocation sets `failed` for good. */
struct pool {
    struct pool_block *blocks;
    size_t size;
    bool failed;
};

/* Zeroed, or NULL. */
void *pool_alloc(struct pool *pool, size_t size);
#define POOL_NEW(pool, type) ((type *)pool_alloc(pool, sizeof(type)))

/* These give "" when memory is short. */
const char *pool_copy(struct pool *pool, const char *bytes, size_t count);
const char *pool_text(struct pool *pool, const struct text *text);
__attribute__((format(printf, 2, 3))) const char *pool_printf(struct pool *pool, const char *format,
                                                              ...);
void pool_free(struct pool *pool);
