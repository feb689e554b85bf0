#include "base/clock.h"

#include <errno.h>
#include <limits.h>

static int64_t read_clock(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * SECOND + now.tv_nsec;
}

int64_t clock_now(void)
{
    return read_clock(CLOCK_BOOTTIME);
}

int64_t clock_wall(void)
{
    return read_clock(CLOCK_REALTIME);
}

int64_t deadline_after(int64_t duration)
{
    int64_t now = clock_now();
    return duration > FOREVER - now ? FOREVER : now + duration;
}

int poll_timeout(int64_t deadline)
{
    if (deadline == FOREVER)
        return -1;
    int64_t left = deadline - clock_now();
    return left <= 0 ? 0 : (int)earlier(left / MILLISECOND + 1, INT_MAX);
}

struct timespec to_timespec(int64_t duration)
{
    return (struct timespec){.tv_sec = duration / SECOND, .tv_nsec = duration % SECOND};
}

void sleep_for(int64_t duration)
{
    struct timespec left = to_timespec(duration);
    while (nanosleep(&left, &left) < 0 && errno == EINTR)
        continue;
}
