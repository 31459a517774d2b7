/* Commits a fault where no report could be heard: in a child with no descriptor, no file, no privilege and
 * hardly a system call. */
#include "base/arena.h"
#include "base/fd.h"
#include "base/text.h"

#include <limits.h>
#include <seccomp.h>
#include <sys/wait.h>
#include <unistd.h>

enum { NOBODY = 65534 };

static bool go_out_of_earshot(void)
{
    static const int allowed[] = {SCMP_SYS(exit_group), SCMP_SYS(futex), SCMP_SYS(mmap), SCMP_SYS(munmap)};
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(1));
    struct error err;

    FOR_EACH_IN_ARRAY (call, allowed)
        if (seccomp_rule_add(filter, SCMP_ACT_ALLOW, *call, 0) < 0)
            return false;
    return chroot("/proc/self/fdinfo") == 0 && setuid(NOBODY) == 0 && fd_close_from(0, -1, &err) &&
           seccomp_load(filter) == 0;
}

static int commit(const char *fault, int one)
{
    OWNED_ARENA arena = {0};
    const char *bytes = arena_alloc(&arena, 5, 1);
    LIST(int) list = {0};

    LIST_PUSH(&arena, list, one);
    if (text_equal(fault, "overrun"))
        return bytes[4 + one];
    if (text_equal(fault, "underrun"))
        return bytes[-one];
    return text_equal(fault, "spare-room") ? list.items[one] : INT_MAX + one;
}

int main(int argc, char **argv)
{
    if (argc == 2 && fork() == 0)
        _exit(go_out_of_earshot() ? commit(argv[1], argc - 1) : 1);
    return wait(NULL) < 0;
}
