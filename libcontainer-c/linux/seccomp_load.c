/* Loads a compiled filter. This is a file of its own so that programs which do not link libseccomp, such as
 * the agent, can use it. */
#include "libcontainer-c/linux/seccomp.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <string.h>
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

void filter_add_refusal(struct arena *arena, struct filter *filter, int call, int first)
{
    const struct sock_filter refusal[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, (uint32_t)call, 0, 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, (uint32_t)first, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
    };
    struct sock_filter allow = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
    const struct bytes rest =
        filter->program.data ? filter->program : (struct bytes){(char *)&allow, sizeof allow};

    filter->program =
        (struct bytes){arena_alloc(arena, sizeof refusal + rest.length, 1), sizeof refusal + rest.length};
    memcpy(mempcpy(filter->program.data, refusal, sizeof refusal), rest.data, rest.length);
}
