/* Reads the monotonic and the real-time clock. */
#include "base/clock.h"

#include "base/text.h"

#include <limits.h>
#include <sys/param.h>
#include <time.h>

int64_t clock_now_ms(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

uint64_t calendar_now_ms(void)
{
    struct timespec now;

    clock_gettime(CLOCK_REALTIME, &now);
    return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
}

int clock_timeout_until(int64_t deadline_ms)
{
    if (deadline_ms == NEVER)
        return -1;

    const int64_t left = deadline_ms - clock_now_ms();
    return left < 0 ? 0 : (int)MIN(left, INT_MAX);
}

bool backoff_wait(struct backoff *backoff)
{
    if (clock_now_ms() >= backoff->deadline_ms)
        return false;
    backoff->pause_us = MIN(2 * backoff->pause_us + 50, 20000);
    nanosleep(&(struct timespec){.tv_nsec = backoff->pause_us * 1000}, NULL);
    return true;
}

struct timestamp clock_timestamp(void)
{
    return clock_timestamp_ago(0);
}

struct timestamp clock_timestamp_ago(int64_t ms)
{
    struct timespec now;

    clock_gettime(CLOCK_REALTIME, &now);
    now.tv_nsec -= ms % 1000 * 1000000;
    now.tv_sec -= ms / 1000 + (now.tv_nsec < 0);
    now.tv_nsec += now.tv_nsec < 0 ? 1000000000 : 0;
    return clock_timestamp_at(now);
}

struct timestamp clock_timestamp_at(struct timespec time)
{
    struct timestamp stamp;
    struct tm date;

    gmtime_r(&time.tv_sec, &date);
    text_format(stamp.text, sizeof stamp.text, "%04d-%02d-%02dT%02d:%02d:%02d.%09ldZ", date.tm_year + 1900,
                date.tm_mon + 1, date.tm_mday, date.tm_hour, date.tm_min, date.tm_sec, time.tv_nsec);
    return stamp;
}
