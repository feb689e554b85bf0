#include "base/memory.h"

#include <stdatomic.h>
#include <stdlib.h>

static atomic_uint shortages;

void *noting_shortage(void *allocated)
{
    if (!allocated)
        shortages++;
    return allocated;
}

void *noting_malloc(size_t size)
{
    return noting_shortage(malloc(size));
}

unsigned memory_shortages(void)
{
    return shortages;
}
