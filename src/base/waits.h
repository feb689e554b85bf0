/* One round of poll(2), which several parts of a program fill. */
#pragma once

#include <poll.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct waits {
    struct pollfd *fds;
    size_t count, room;
    int64_t deadline;
};

enum { NOT_WAITING = -1 };

void waits_clear(struct waits *waits);
/* Returns a ticket for waits_ready: NOT_WAITING if `fd` is negative. */
int waits_add(struct waits *waits, int fd, short events);
void waits_until(struct waits *waits, int64_t deadline);
void waits_sleep(struct waits *waits);
bool waits_ready(const struct waits *waits, int ticket);
void waits_free(struct waits *waits);
