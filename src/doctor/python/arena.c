#include "doctor/python/arena.h"

#include <stdlib.h>
#include <string.h>

enum { CHUNK_SIZE = 1 << 16, MOST_MEMORY = 1 << 29 };

struct chunk {
    struct chunk *next;
    max_align_t bytes[];
};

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
    size = (size / sizeof(void *) + 1) * sizeof(void *);
    if (size > arena->room) {
        size_t room = size > CHUNK_SIZE ? size : CHUNK_SIZE;
        if ((arena->total += room) > MOST_MEMORY)
            arena_refuse(arena, "following this Python code takes over 512 MiB");
        struct chunk *chunk = calloc(1, sizeof *chunk + room);
        if (!chunk) {
            error_set(arena->err, ENOMEM, "out of memory");
            longjmp(arena->escape, 1);
        }
        chunk->next = arena->chunks;
        arena->chunks = chunk;
        arena->room = room;
    }
    arena->room -= size;
    return (char *)arena->chunks->bytes + arena->room;
}

char *arena_string(struct arena *arena, const char *bytes, size_t length)
{
    return memcpy(arena_take(arena, length + 1), bytes, length);
}

void arena_free(struct arena *arena)
{
    while (arena->chunks) {
        struct chunk *next = arena->chunks->next;
        free(arena->chunks);
        arena->chunks = next;
    }
    arena->room = arena->total = 0;
}
