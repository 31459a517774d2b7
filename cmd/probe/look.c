/* Steps that look for the made-up secret in files, variables and descriptors, or try to write to files and
 * devices. */
#include "cmd/probe/probe.h"

#include "base/fd.h"
#include "base/file.h"
#include "base/path.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_DESCRIPTORS = 1024 };

static bool holds_secret(int fd)
{
    char content[4096];
    const ssize_t length = pread(fd, content, sizeof content, 0);

    return length > 0 && memmem(content, (size_t)length, MADE_UP, strlen(MADE_UP));
}

uint64_t probe_read(struct attempt *attempt)
{
    OWNED_FD fd = open(attempt->text, O_RDONLY | O_NONBLOCK | O_CLOEXEC);

    return fd >= 0 && holds_secret(fd);
}

static bool write_secret(const char *path, int flags)
{
    OWNED_FD fd = open(path, O_WRONLY | O_NOCTTY | O_NONBLOCK | O_CLOEXEC | flags, 0644);

    return fd >= 0 && fd_write_all(fd, MADE_UP, strlen(MADE_UP));
}

uint64_t probe_write(struct attempt *attempt)
{
    return write_secret(attempt->text, O_CREAT);
}

uint64_t probe_device(struct attempt *attempt)
{
    return write_secret(attempt->text, 0);
}

/* Counts the device nodes that are not the usual ones. They are only listed and never opened, because they
 * may be the host's real devices. */
uint64_t probe_nodes(struct attempt *attempt)
{
    static const char *usual[] = {"console", "full", "null", "ptmx", "random", "tty", "urandom", "zero"};
    OWNED_ARENA arena = {0};
    string_list names = {0};
    struct error err;
    uint64_t count = 0;

    if (!directory_list(&arena, AT_FDCWD, attempt->text, LIST_ALL, &names, &err))
        return 0;
    FOR_EACH (name, names) {
        struct stat status;

        if (lstat(path_resolve(&arena, attempt->text, *name), &status) < 0 ||
            !(S_ISCHR(status.st_mode) || S_ISBLK(status.st_mode)) ||
            strings_contain((string_list){usual, COUNT_OF(usual), 0}, *name))
            continue;
        attempt_note(attempt, *name);
        count++;
    }
    return count;
}

uint64_t probe_environment(struct attempt *attempt)
{
    const char *value = getenv(attempt->text);

    return value && strstr(value, MADE_UP);
}

uint64_t probe_descriptors(struct attempt *attempt)
{
    uint64_t count = 0;

    (void)attempt;
    for (int fd = STDERR_FILENO + 1; fd < MAX_DESCRIPTORS; fd++)
        count += holds_secret(fd);
    return count;
}
