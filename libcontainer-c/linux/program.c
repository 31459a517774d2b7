/* Forks and executes helper programs, and collects their output. */
#include "libcontainer-c/linux/program.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/path.h"
#include "base/signals.h"
#include "libcontainer-c/linux/process.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MAX_ANSWER_BYTES = 16 << 20 };

/* All are first copied above the target range, or one dup2 could overwrite the source of a later one. */
bool program_place_descriptors(const int *fds, size_t count, struct error *err)
{
    OWNED_ARENA arena = {0};
    int *moved = arena_alloc(&arena, count, sizeof *moved);

    for (size_t i = 0; i < count; i++)
        if (fds[i] >= 0 && (moved[i] = fcntl(fds[i], F_DUPFD_CLOEXEC, (int)count)) < 0)
            return fail_errno(err, "copy a descriptor");
    for (size_t i = 0; i < count; i++)
        if (fds[i] < 0)
            close((int)i);
        else if (dup2(moved[i], (int)i) < 0)
            return fail_errno(err, "copy a descriptor");
    return fd_close_from((int)count, -1, err);
}

void program_become(const char *const *args, const int *fds, size_t count)
{
    struct error err;

    signals_reset();
    if (program_place_descriptors(fds, count, &err)) {
        execve(args[0], (char *const *)args, (char *const[]){NULL});
        fail_errno(&err, "exec %s", args[0]);
    }
    dprintf(STDERR_FILENO, "%s\n", err.message);
    _exit(127);
}

pid_t program_start(const char *const *args, const int *fds, size_t count, struct error *err)
{
    const pid_t pid = fork();

    if (pid == 0)
        program_become(args, fds, count);
    return pid >= 0 ? pid : fail_fd_errno(err, "fork");
}

static bool read_back(struct arena *arena, int fd, struct bytes *text, struct error *err)
{
    return (lseek(fd, 0, SEEK_SET) == 0 || fail_errno(err, "seek")) &&
           file_read_fd(arena, fd, "a program's output", MAX_ANSWER_BYTES, text, err);
}

static bool fail_with_last_line(struct arena *arena, const char *name, int status, int errors,
                                struct error *err)
{
    struct bytes said;

    if (!read_back(arena, errors, &said, err))
        return false;
    while (said.length > 0 && said.data[said.length - 1] == '\n')
        said.data[--said.length] = '\0';
    if (said.length == 0)
        return fail(err, "%s %s %d", name, WIFEXITED(status) ? "exited with status" : "was killed by signal",
                    WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status));

    const char *newline = strrchr(said.data, '\n');
    return fail(err, "%s: %s", name, newline ? newline + 1 : said.data);
}

/* The output goes to memfds. With pipes, a child that the program leaves behind could block the runtime. */
bool program_ask(struct arena *arena, const char *const *args, int64_t timeout_ms, struct bytes *answer,
                 struct error *err)
{
    OWNED_FD input = open("/dev/null", O_RDONLY | O_CLOEXEC);
    OWNED_FD output = memfd_create("output", MFD_CLOEXEC);
    OWNED_FD errors = memfd_create("errors", MFD_CLOEXEC);
    int status = 0;

    if (input < 0 || output < 0 || errors < 0)
        return fail_errno(err, "prepare the output of %s", args[0]);

    const pid_t pid = program_start(args, (const int[]){input, output, errors}, 3, err);
    if (pid < 0)
        return false;

    OWNED_FD pidfd = pidfd_for(pid);
    const bool in_time = pidfd >= 0 && pidfd_await(pidfd, clock_now_ms() + timeout_ms);
    if (!in_time)
        kill(pid, SIGKILL);
    if (TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) < 0)
        return fail_errno(err, "wait for %s", args[0]);
    if (!in_time)
        return fail(err, "%s did not finish within %d s", path_leaf(args[0]), (int)(timeout_ms / 1000));
    return status == 0 ? read_back(arena, output, answer, err)
                       : fail_with_last_line(arena, path_leaf(args[0]), status, errors, err);
}
