/* A context of the code interpreter, as protocol/cell.h describes it. */
#pragma once

#include "libcontainer-c/isolation/setup.h"

/* launch.c. Called in a confined child whose program is a language's. The child becomes the relay, and the
 * call returns in a new process, which is set up to execute the kernel. */
MUST_CHECK bool context_fork_kernel(struct setup *setup, struct error *err);

/* What a relay starts with. The kernel opens the named pipes in `directory` anew whenever it needs them, so
 * that a cell can close any descriptor that it likes. */
struct kernel {
    const char *path;
    int directory;
    int cells, events, interrupts;
    struct outlet {
        int reader;
        int writer; /* keeps the pipe from ending while its cell lasts */
    } outlets[2];   /* the next cell's stdout and stderr */
    pid_t pid;
    int deaths; /* a signalfd for SIGCHLD */
};

/* directory.c */
MUST_CHECK bool kernel_make_directory(struct arena *arena, struct kernel *kernel, struct error *err);
MUST_CHECK bool kernel_make_outlets(struct kernel *kernel, struct error *err);
void kernel_remove_directory(const char *path);

/* relay.c. Serves cells until the kernel dies, and returns its wait status. */
int relay_serve(struct kernel *kernel);
