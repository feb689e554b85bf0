#include "doctor/pool.h"
#include "base/memory.h"

#include <stdlib.h>
#include <string.h>

/* One allocation each, so that a sanitizer sees the end of every object. */
struct pool_block {
    struct pool_block *next;
    max_align_t data[];
};

void *pool_alloc(struct pool *pool, size_t size)
{
    struct pool_block *block = noting_shortage(calloc(1, sizeof(*block) + size));
    if (!block) {
        pool->failed = true;
        return NULL;
    }
    block->next = pool->blocks;
    pool->blocks = block;
    pool->size += sizeof(*block) + size;
    return block->data;
}

const char *pool_copy(struct pool *pool, const char *bytes, size_t count)
{
    char *copy = count ? pool_alloc(pool, count + 1) : NULL;
    return copy ? memcpy(copy, bytes, count) : "";
}

const char *pool_text(struct pool *pool, const struct text *text)
{
    pool->failed |= text->failed;
    return pool_copy(pool, text->data, text->length);
}

const char *pool_printf(struct pool *pool, const char *format, ...)
{
    AUTO_TEXT struct text text = {0};
    va_list args;
    va_start(args, format);
    text_vprintf(&text, format, args);
    va_end(args);
    return pool_text(pool, &text);
}

void pool_free(struct pool *pool)
{
    while (pool->blocks) {
        struct pool_block *next = pool->blocks->next;
        free(pool->blocks);
        pool->blocks = next;
    }
}
