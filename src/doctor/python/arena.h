/* A pool that holds all the memory of one reading. As nothing else needs releasing, the reading
 * can be abandoned from any depth: when memory is short, or the input is past a limit. */
#pragma once

#include "base/error.h"
#include "doctor/pool.h"

#include <setjmp.h>
#include <stddef.h>

struct arena {
    struct pool pool;
    struct error *err;
    jmp_buf escape;
};

/* Runs `work`. Returns -1 if it was abandoned. Free the arena either way. */
int arena_run(struct arena *arena, void (*work)(struct arena *, void *), void *data,
              struct error *err);
_Noreturn void arena_refuse(struct arena *arena, const char *reason);
/* Zeroed, and never NULL. */
void *arena_take(struct arena *arena, size_t size);
char *arena_string(struct arena *arena, const char *bytes, size_t length);
void arena_free(struct arena *arena);

#define NEW(arena, type) ((type *)arena_take(arena, sizeof(type)))
