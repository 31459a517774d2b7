/* A library to preload. It makes a system call of each allocation, sched_yield, so that the saboteur can
 * count allocations and fail them as it does the calls. */
#include <sched.h>
#include <stddef.h>

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *old, size_t size);

void *malloc(size_t size)
{
    return sched_yield() < 0 ? NULL : __libc_malloc(size);
}

void *calloc(size_t count, size_t size)
{
    return sched_yield() < 0 ? NULL : __libc_calloc(count, size);
}

void *realloc(void *old, size_t size)
{
    return sched_yield() < 0 ? NULL : __libc_realloc(old, size);
}
