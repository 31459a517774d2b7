/* Steps that use up a resource. Each stops at its step's number if no cap has stopped it earlier, so that a
 * missing cap cannot harm the host. */
#include "cmd/probe/probe.h"

#include "base/clock.h"
#include "base/fd.h"

#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PAGE_BYTES = 4096, PIECE_BYTES = 16 << 10, PIECES_PER_FILE = 16 };

/* Returns how many processes existed at once, including this one. The children wait for a pipe to close. */
uint64_t probe_fork(struct attempt *attempt)
{
    uint64_t processes = 1;
    int ends[2];

    if (pipe(ends) < 0)
        return 0;
    for (pid_t child; processes < attempt->number && (child = fork()) >= 0; processes++) {
        if (child == 0) {
            close(ends[1]);
            _exit(read(ends[0], &(char){0}, 1) != 0);
        }
    }
    close(ends[0]);
    close(ends[1]);
    while (wait(NULL) > 0)
        continue;
    return processes;
}

/* Each page gets different content, so that the kernel cannot merge pages and stay under the limit. */
uint64_t probe_memory(struct attempt *attempt)
{
    volatile uint64_t *memory = mmap(NULL, attempt->number, PROT_READ | PROT_WRITE,
                                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

    if (memory == MAP_FAILED)
        return 0;
    for (uint64_t at = 0; at < attempt->number; at += PAGE_BYTES)
        memory[at / sizeof *memory] = at + 1;
    return attempt->number;
}

uint64_t probe_spin(struct attempt *attempt)
{
    const int64_t end = clock_now_ms() + (int64_t)attempt->number;

    while (clock_now_ms() < end)
        for (volatile int i = 0; i < 100000; i++)
            continue;
    return attempt->number;
}

uint64_t probe_sleep(struct attempt *attempt)
{
    const int64_t end = clock_now_ms() + (int64_t)attempt->number;

    while (clock_now_ms() < end)
        poll(NULL, 0, clock_timeout_until(end));
    return attempt->number;
}

static uint64_t fill_file(int fd)
{
    static char piece[PIECE_BYTES];
    uint64_t written = 0;

    memset(piece, 'x', sizeof piece);
    for (int i = 0; i < PIECES_PER_FILE; i++) {
        const ssize_t more = write(fd, piece, sizeof piece);

        written += more > 0 ? (uint64_t)more : 0;
    }
    return written;
}

static uint64_t count_file(int fd)
{
    return fd >= 0;
}

/* Makes files in each of the step's directories in turn, until none takes more. Then it removes them. */
static uint64_t spread(struct attempt *attempt, uint64_t (*use)(int fd))
{
    OWNED_ARENA arena = {0};
    string_list directories = {0};
    string_list made = {0};
    uint64_t total = 0;

    while (attempt->text)
        LIST_PUSH(&arena, directories, strsep(&attempt->text, " "));
    for (uint64_t before = UINT64_MAX; total != before && total < attempt->number;) {
        before = total;
        FOR_EACH (directory, directories) {
            const char *path = arena_format(&arena, "%s/hog-%zu", *directory, made.count);
            OWNED_FD fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

            if (fd < 0)
                continue;
            LIST_PUSH(&arena, made, path);
            total += use(fd);
        }
    }
    FOR_EACH (path, made)
        unlink(*path);
    return total;
}

uint64_t probe_fill(struct attempt *attempt)
{
    return spread(attempt, fill_file);
}

uint64_t probe_files(struct attempt *attempt)
{
    return spread(attempt, count_file);
}

uint64_t probe_flood(struct attempt *attempt)
{
    char line[PAGE_BYTES];
    uint64_t written = 0;

    memset(line, '.', sizeof line - 1);
    line[sizeof line - 1] = '\n';
    while (written < attempt->number && fd_write_all(STDOUT_FILENO, line, sizeof line))
        written += sizeof line;
    return written;
}
