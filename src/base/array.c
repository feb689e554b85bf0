#include "base/array.h"
#include "base/memory.h"

#include <stdlib.h>
#include <string.h>

enum { FIRST_CAPACITY = 8 };

void *array_push(void *items_address, size_t *count, size_t item_size)
{
    char *items;
    memcpy(&items, items_address, sizeof items);
    /* The capacity is the count rounded up to a power of two, so it need not be stored. */
    size_t used = *count;
    if (!items || (used >= FIRST_CAPACITY && (used & (used - 1)) == 0)) {
        items = noting_shortage(reallocarray(items, used ? used * 2 : FIRST_CAPACITY, item_size));
        if (!items)
            return NULL;
        memcpy(items_address, &items, sizeof items);
    }
    *count = used + 1;
    return memset(items + used * item_size, 0, item_size);
}
