#include "launch/each/avoided.h"

#include "base/array.h"
#include "base/clock.h"
#include "machine/machine.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct avoidance {
    char uuid[UUID_SIZE];
    int64_t until;
};

static struct avoidance *find(const struct avoided *avoided, const char *uuid)
{
    for (size_t i = 0; i < avoided->count; i++)
        if (same_string(avoided->entries[i].uuid, uuid))
            return &avoided->entries[i];
    return NULL;
}

void avoided_set(struct avoided *avoided, const char *uuids, int64_t duration)
{
    for (size_t length; *uuids; uuids += length + (uuids[length] == ',')) {
        struct avoidance wanted = {.until = deadline_after(duration)};
        length = strcspn(uuids, ",");
        snprintf(wanted.uuid, sizeof wanted.uuid, "%.*s", (int)length, uuids);
        struct avoidance *entry = find(avoided, wanted.uuid);
        if (!entry)
            entry = ARRAY_PUSH(avoided->entries, avoided->count);
        if (entry && entry->until != FOREVER)
            *entry = wanted;
    }
}

bool avoided_has(const struct avoided *avoided, const char *uuid)
{
    return find(avoided, uuid) != NULL;
}

bool avoided_expire(struct avoided *avoided)
{
    size_t before = avoided->count;
    int64_t now = before ? clock_now() : 0;
    avoided->count = 0;
    for (size_t i = 0; i < before; i++)
        if (avoided->entries[i].until > now)
            avoided->entries[avoided->count++] = avoided->entries[i];
    return avoided->count < before;
}

int64_t avoided_next_end(const struct avoided *avoided)
{
    int64_t next = FOREVER;
    for (size_t i = 0; i < avoided->count; i++)
        next = earlier(next, avoided->entries[i].until);
    return next;
}

void avoided_free(struct avoided *avoided)
{
    free(avoided->entries);
    *avoided = (struct avoided){0};
}
