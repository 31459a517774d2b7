/* Time: a monotonic clock for deadlines, and calendar time for records. */
#pragma once

#include "base/compiler.h"

#include <time.h>

#define NEVER INT64_MAX

/* Milliseconds on the monotonic clock, which setting the system's date does not move. */
int64_t clock_now_ms(void);

/* Milliseconds since 1970. */
uint64_t calendar_now_ms(void);

/* Returns the time left until a deadline as a timeout for poll, which is -1 for NEVER. */
int clock_timeout_until(int64_t deadline_ms);

/* For polling a condition that the kernel has no event for. Each call of backoff_wait sleeps about twice as
 * long as the last, up to 20 ms. It returns false once the deadline has passed. */
struct backoff {
    int64_t deadline_ms;
    long pause_us;
};

bool backoff_wait(struct backoff *backoff);

struct timestamp {
    char text[40];
};

/* The current time, or the time `ms` milliseconds ago, in RFC 3339 format with nanoseconds, in UTC. */
struct timestamp clock_timestamp(void);
struct timestamp clock_timestamp_ago(int64_t ms);

/* Likewise for a time in the years 1 to 9999. */
struct timestamp clock_timestamp_at(struct timespec time);
