/* For memory that comes from a library or from malloc, and not from an arena. */
#pragma once

#include "base/log.h"

#include <unistd.h>

/* As with an arena, a process that is out of memory exits, which fails closed. */
static inline void *needed(void *allocated)
{
    if (allocated)
        return allocated;
    log_error("out of memory");
    _exit(1);
}
