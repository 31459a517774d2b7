#include "cmd/api/confinement.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/resource.h>

/* None of these opens a file, makes a socket, starts a process or sends a signal. */
static const struct allowed_call calls[] = {
    /* For sockets, and for files in memory. */
    {SCMP_SYS(fcntl), 1, UINT64_MAX, F_ADD_SEALS},
    {SCMP_SYS(fcntl), 1, UINT64_MAX, F_DUPFD_CLOEXEC},
    {SCMP_SYS(fcntl), 1, UINT64_MAX, F_GETFL},
    {.number = SCMP_SYS(fstat)},
    {.number = SCMP_SYS(lseek)},
    {.number = SCMP_SYS(memfd_create)},
    {.number = SCMP_SYS(newfstatat)},
    {.number = SCMP_SYS(poll)},
    {.number = SCMP_SYS(ppoll)},
    {.number = SCMP_SYS(pread64)},
    {.number = SCMP_SYS(sendfile)},
    {.number = SCMP_SYS(sendmsg)},
    /* For the connections' threads. */
    {.number = SCMP_SYS(eventfd2)},
    {SCMP_SYS(clone), 0, CLONE_THREAD, CLONE_THREAD},
    {.number = SCMP_SYS(exit)},
    {.number = SCMP_SYS(gettid)},
    {.number = SCMP_SYS(madvise)},
    {SCMP_SYS(mprotect), 2, PROT_EXEC, 0},
    {.number = SCMP_SYS(rseq)},
    {.number = SCMP_SYS(rt_sigaction)},
    {.number = SCMP_SYS(rt_sigprocmask)},
    {.number = SCMP_SYS(sched_getaffinity)},
    {.number = SCMP_SYS(set_robust_list)},
    {.number = SCMP_SYS(sigaltstack)},
};

/* What the api program holds is bounded for each tenant, so it has no overall limit of its own. */
struct confinement api_confinement(void)
{
    return (struct confinement){calls, COUNT_OF(calls), .descriptors = RLIM_INFINITY,
                                .memory_bytes = RLIM_INFINITY, .landlock = true};
}
