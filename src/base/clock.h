/* Moments and durations, both in nanoseconds. */
#pragma once

#include <stdint.h>
#include <time.h>

#define MILLISECOND INT64_C(1000000)
#define SECOND (1000 * MILLISECOND)
#define FOREVER INT64_MAX

/* Since boot: the same for every process, and the clock that /proc gives start times in. */
int64_t clock_now(void);
/* Since 1970. */
int64_t clock_wall(void);
int64_t deadline_after(int64_t duration);
/* The time-out for poll(2), rounded up; -1 for FOREVER. */
int poll_timeout(int64_t deadline);
struct timespec to_timespec(int64_t duration);
void sleep_for(int64_t duration);

static inline int64_t earlier(int64_t a, int64_t b)
{
    return a < b ? a : b;
}
