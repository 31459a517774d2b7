/* The project server shows a project's baseline to one sandbox. Its requests come from the kernel, on the
 * workload's behalf, so it runs as nobody, and can read only the project and write nothing. */
#include "cmd/project/view.h"

#include "base/confine.h"
#include "base/result.h"
#include "base/unix_message.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

enum { MAX_DESCRIPTORS = 32 };

static const struct allowed_call calls[] = {
    {SCMP_SYS(fcntl), 1, UINT64_MAX, F_GETFD},
    {.number = SCMP_SYS(fstat)},
    {.number = SCMP_SYS(newfstatat)},
    {.number = SCMP_SYS(openat2)},
    {.number = SCMP_SYS(pread64)},
};

/* In a session of its own, it does not get the Ctrl-C that is meant for the workload. */
static bool prepare(struct view *view, struct error *err)
{
    struct confinement confinement = {calls,
                                      COUNT_OF(calls),
                                      .descriptors = MAX_DESCRIPTORS,
                                      .memory_bytes = RLIM_INFINITY,
                                      .landlock = true,
                                      .readable = view->sources.directories,
                                      .readable_count = BASELINE_SOURCES};

    for (enum baseline_source source = 0; source < BASELINE_SOURCES; source++) {
        const int directory = PROJECT_SERVER_SOURCES + (int)source;

        view->sources.directories[source] = fcntl(directory, F_GETFD) < 0 ? -1 : directory;
    }
    return (setsid() >= 0 || fail_errno(err, "setsid")) &&
           baseline_map(PROJECT_SERVER_BASELINE, &view->baseline, err) && confine(&confinement, err);
}

int main(void)
{
    struct view view = {0};
    struct error err;
    int device = -1;
    const bool prepared = prepare(&view, &err);

    return !(result_send(PROJECT_SERVER_LINK, prepared, &err) && prepared &&
             unix_receive(PROJECT_SERVER_LINK, &view.owner, sizeof view.owner, &device) ==
                 (ssize_t)sizeof view.owner &&
             device >= 0 && view_serve(&view, device));
}
