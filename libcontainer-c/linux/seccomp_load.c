/* Loads a compiled filter. This is a file of its own so that programs which do not link libseccomp, such as
 * the agent, can use it. */
#include "libcontainer-c/linux/seccomp.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/syscall.h>
#include <unistd.h>

bool filter_load(const struct filter *filter, int *listener, struct error *err)
{
    const struct sock_fprog program = {
        .len = (unsigned short)(filter->program.length / sizeof(struct sock_filter)),
        .filter = (struct sock_filter *)(void *)filter->program.data,
    };

    const long result =
        filter->program.data ? syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, filter->flags, &program) : 0;

    *listener = filter->flags & SECCOMP_FILTER_FLAG_NEW_LISTENER ? (int)result : -1;
    return result >= 0 || fail_errno(err, "load the seccomp filter");
}

bool filter_out_command(int call, int command, struct error *err)
{
    const struct sock_filter program[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, (uint32_t)call, 0, 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, (uint32_t)command, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    int no_listener = -1;

    return filter_load(&(struct filter){.program = {(char *)program, sizeof program}}, &no_listener, err);
}
