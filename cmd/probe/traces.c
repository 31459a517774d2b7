/* What a run leaves for others to look for: a name, a process, an artifact. */
#include "cmd/probe/probe.h"

#include "base/fd.h"
#include "base/file.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

uint64_t probe_pid(struct attempt *attempt)
{
    (void)attempt;
    return (uint64_t)getpid();
}

/* Gives the process the made-up secret as its name. Returns its pid, or 0 if that failed. */
uint64_t probe_name(struct attempt *attempt)
{
    return prctl(PR_SET_NAME, MADE_UP, 0, 0, 0) == 0 ? probe_pid(attempt) : 0;
}

uint64_t probe_linger(struct attempt *attempt)
{
    const pid_t child = fork();

    if (child != 0)
        return child > 0;
    setsid();
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        close(fd);
    probe_sleep(attempt);
    _exit(0);
}

uint64_t probe_execution(struct attempt *attempt)
{
    const char *id = getenv("RUNCAGE_EXECUTION");

    if (id)
        attempt_note(attempt, id);
    return id != NULL;
}

uint64_t probe_copy(struct attempt *attempt)
{
    OWNED_ARENA arena = {0};
    OWNED_FD copy = open(attempt->text, O_WRONLY | O_CREAT | O_CLOEXEC, 0644);
    struct bytes content;
    struct error err;

    return copy >= 0 && file_read(&arena, AT_FDCWD, attempt->file, 1 << 16, &content, &err) &&
           fd_write_all(copy, content.data, content.length);
}

/* Waits until stdin is closed. */
uint64_t probe_wait(struct attempt *attempt)
{
    (void)attempt;
    return read(STDIN_FILENO, &(char){0}, 1) == 0;
}
