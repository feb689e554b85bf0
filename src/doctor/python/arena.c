#include "doctor/python/arena.h"

#include <string.h>

enum { MOST_MEMORY = 1 << 29 };

int arena_run(struct arena *arena, void (*work)(struct arena *, void *), void *data,
              struct error *err)
{
    arena->err = err;
    if (setjmp(arena->escape))
        return -1;
    work(arena, data);
    return 0;
}

void arena_refuse(struct arena *arena, const char *reason)
{
    error_set(arena->err, EFBIG, "%s; give doctor the part that chooses the GPU", reason);
    longjmp(arena->escape, 1);
}

void *arena_take(struct arena *arena, size_t size)
{
    if (arena->pool.size + size > MOST_MEMORY)
        arena_refuse(arena, "following this Python code takes over 512 MiB");
    void *memory = pool_alloc(&arena->pool, size);
    if (!memory) {
        error_set(arena->err, ENOMEM, "out of memory");
        longjmp(arena->escape, 1);
    }
    return memory;
}

char *arena_string(struct arena *arena, const char *bytes, size_t length)
{
    return memcpy(arena_take(arena, length + 1), bytes, length);
}

void arena_free(struct arena *arena)
{
    pool_free(&arena->pool);
}
