/* A kernel's private directory, with its source files and its named pipes. It is in memory, so that it gets
 * into no snapshot and needs no room on the disk. */
#include "cmd/agent/context/context.h"

#include "base/fd.h"
#include "base/text.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#define PARENT "/dev/shm/"

/* The relay's pid and a random word follow. */
#define PREFIX ".runcage-context-"

#define SOURCES(EACH)                          \
    EACH(python_kernel, "runcage_kernel.py")   \
    EACH(python_wire, "runcage_wire.py")       \
    EACH(python_display, "runcage_display.py") \
    EACH(python_figures, "runcage_figures.py") \
    EACH(python_charts, "runcage_charts.py")   \
    EACH(python_ipython, "runcage_ipython.py") \
    EACH(node_kernel, "kernel.cjs")            \
    EACH(node_rewrite, "rewrite.cjs")          \
    EACH(node_breaker, "breaker.cjs")          \
    EACH(bash_kernel, "kernel.sh")

#define EMBED(symbol, name)                                                          \
    __asm__(".pushsection .rodata\n.globl " #symbol "_source\n" #symbol "_source:\n" \
            ".incbin \"cmd/agent/context/kernels/" name "\"\n"                       \
            ".byte 0\n.popsection");                                                 \
    extern const char symbol##_source[] __attribute__((visibility("hidden")));
SOURCES(EMBED)

#define ROW(symbol, name) {name, symbol##_source},
static const struct source_file {
    const char *name, *text;
} sources[] = {SOURCES(ROW)};

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)type, (void)walk;
    (void)remove(path);
    return 0;
}

void kernel_remove_directory(const char *path)
{
    (void)nftw(path, remove_entry, 4, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}

/* A relay that was killed has left its directory behind. */
static void remove_orphans(struct arena *arena)
{
    DIR *listing = opendir(PARENT);

    if (!listing)
        return;
    for (const struct dirent *entry; (entry = readdir(listing));) {
        struct stat status;

        if (!text_starts_with(entry->d_name, PREFIX))
            continue;

        const char *path = arena_format(arena, PARENT "%s", entry->d_name);
        const pid_t relay = (pid_t)strtol(entry->d_name + strlen(PREFIX), NULL, 10);
        if (lstat(path, &status) == 0 && status.st_uid == geteuid() && kill(relay, 0) < 0 && errno == ESRCH)
            kernel_remove_directory(path);
    }
    closedir(listing);
}

/* In a sandbox whose disk is full no file may grow, yet a context must start, if only to delete some. */
static bool write_sources(int directory, struct error *err)
{
    struct rlimit before;

    if (getrlimit(RLIMIT_FSIZE, &before) < 0 ||
        setrlimit(RLIMIT_FSIZE, &(struct rlimit){before.rlim_max, before.rlim_max}) < 0)
        return fail_errno(err, "lift the limit on the size of files");
    FOR_EACH_IN_ARRAY (source, sources) {
        OWNED_FD file = openat(directory, source->name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0400);

        if (file < 0 || !fd_write_all(file, source->text, strlen(source->text)))
            return fail_errno(err, "write the context's program to /dev/shm");
    }
    return setrlimit(RLIMIT_FSIZE, &before) == 0 || fail_errno(err, "restore the limit on the size of files");
}

static bool make_pipe(int directory, const char *name, int access, int *fd, struct error *err)
{
    (void)unlinkat(directory, name, 0);
    *fd = mkfifoat(directory, name, 0600) < 0 ? -1 : openat(directory, name, access | O_NONBLOCK | O_CLOEXEC);
    return *fd >= 0 || fail_errno(err, "make the context's pipe \"%s\" in /dev/shm", name);
}

bool kernel_make_outlets(struct kernel *kernel, struct error *err)
{
    static const char *const names[] = {"stdout", "stderr"};

    for (size_t i = 0; i < COUNT_OF(names); i++) {
        struct outlet *outlet = &kernel->outlets[i];

        if (!make_pipe(kernel->directory, names[i], O_RDONLY, &outlet->reader, err))
            return false;
        outlet->writer = openat(kernel->directory, names[i], O_WRONLY | O_CLOEXEC);
        if (outlet->writer < 0)
            return fail_errno(err, "open the context's %s", names[i]);
    }
    return true;
}

bool kernel_make_directory(struct arena *arena, struct kernel *kernel, struct error *err)
{
    remove_orphans(arena);
    kernel->path = mkdtemp(arena_format(arena, PARENT PREFIX "%d-XXXXXX", getpid()));
    kernel->directory = kernel->path ? open(kernel->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    if (kernel->directory < 0)
        return fail_errno(err, "make the context's directory in /dev/shm");
    return write_sources(kernel->directory, err) &&
           make_pipe(kernel->directory, "cells", O_RDWR, &kernel->cells, err) &&
           make_pipe(kernel->directory, "events", O_RDWR, &kernel->events, err) &&
           make_pipe(kernel->directory, "interrupts", O_RDWR, &kernel->interrupts, err) &&
           kernel_make_outlets(kernel, err);
}
