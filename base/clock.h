/* Time: a steady clock for deadlines, and the calendar for records. */
#pragma once

#include "base/compiler.h"

#define NEVER INT64_MAX

/* Milliseconds since boot. Setting the system's date does not move it. */
int64_t clock_now_ms(void);

/* The time left until a deadline, as poll wants it: -1 for NEVER. */
int clock_timeout_until(int64_t deadline_ms);

/* Waits a little longer on each call, for what the kernel gives no event for. False once it is too late. */
struct backoff {
    int64_t deadline_ms;
    long pause_us;
};

bool backoff_wait(struct backoff *backoff);

struct timestamp {
    char text[40];
};

/* Now, in RFC 3339 with nanoseconds, in UTC. */
struct timestamp clock_timestamp(void);
struct timestamp clock_timestamp_ago(int64_t ms);
