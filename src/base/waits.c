#include "base/waits.h"

#include "base/clock.h"

#include <stdlib.h>

void waits_clear(struct waits *waits)
{
    waits->count = 0;
    waits->deadline = FOREVER;
}

int waits_add(struct waits *waits, int fd, short events)
{
    if (fd < 0)
        return NOT_WAITING;
    if (waits->count == waits->room) {
        struct pollfd *grown = reallocarray(waits->fds, 2 * waits->room + 32, sizeof *grown);
        if (!grown) {
            waits_until(waits, deadline_after(10 * MILLISECOND)); /* and ask again */
            return NOT_WAITING;
        }
        waits->fds = grown;
        waits->room = 2 * waits->room + 32;
    }
    waits->fds[waits->count] = (struct pollfd){.fd = fd, .events = events};
    return (int)waits->count++;
}

void waits_until(struct waits *waits, int64_t deadline)
{
    waits->deadline = earlier(waits->deadline, deadline);
}

void waits_sleep(struct waits *waits)
{
    poll(waits->fds, waits->count, poll_timeout(waits->deadline));
}

bool waits_ready(const struct waits *waits, int ticket)
{
    return ticket != NOT_WAITING && waits->fds[ticket].revents;
}

void waits_free(struct waits *waits)
{
    free(waits->fds);
    *waits = (struct waits){0};
}
