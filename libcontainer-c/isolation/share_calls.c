/* The share, in two system calls: sched_getaffinity, which nproc and most languages count CPUs by, and
 * sysinfo, which the C library takes the size of memory from. A seccomp filter hands them to the reaper.
 *
 * A real affinity mask would show the same, but would keep two busy sandboxes on one CPU while others idle.
 */
#include "libcontainer-c/isolation/share.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <sys/uio.h>
#include <unistd.h>

/* A call through a foreign ABI does not get past runcage's own filter, so the number is enough to go by. */
bool share_intercept_calls(struct share share, int *listener, struct error *err)
{
    const struct sock_filter program[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_sched_getaffinity, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, share.cpus > 0 ? SECCOMP_RET_USER_NOTIF : SECCOMP_RET_ALLOW),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_sysinfo, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, share.memory > 0 ? SECCOMP_RET_USER_NOTIF : SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    const struct bytes code = {(char *)program, sizeof program};

    /* Without the second flag, a call that a signal had interrupted could still be answered, into memory that
     * its caller has reused. So nothing is intercepted before Linux 5.19, where that gives EINVAL. EBUSY says
     * that the container that we run in has the one listener that a process can have. */
    return (share.cpus == 0 && share.memory == 0) ||
           filter_load(&(struct filter){code, SECCOMP_FILTER_FLAG_NEW_LISTENER | FILTER_FLAG_WAIT_KILLABLE},
                       listener, err) ||
           err->code == EINVAL || err->code == EBUSY;
}

/* The reaper then runs at once, on the caller's CPU, which leaves a signal less time to interrupt the call.
 * It takes Linux 6.6, whose headers call it SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP. */
void share_answer_promptly(int listener)
{
    if (listener >= 0)
        (void)ioctl(listener, SECCOMP_IOW(4, __u64), 1UL);
}

static bool write_result(const struct seccomp_notif *call, uint64_t address, void *result, size_t length)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): it is an address in the caller's memory */
    const struct iovec there = {(void *)(uintptr_t)address, length};

    return process_vm_writev((pid_t)call->pid, &(struct iovec){result, length}, 1, &there, 1, 0) ==
           (ssize_t)length;
}

/* A mask that a program has narrowed to its share, or below, comes back as it was set. */
static bool answer_affinity(const struct setup *setup, const struct seccomp_notif *call, int64_t *value)
{
    OWNED_ARENA arena = {0};
    const pid_t about = (pid_t)call->data.args[0];
    const size_t room = (uint32_t)call->data.args[1];
    struct bit_set allowed = {0};
    struct bit_set shown = {0};

    *value = syscall(SYS_sched_getaffinity, about ? about : (pid_t)call->pid, MIN(room, sizeof allowed),
                     allowed.words);
    if (*value < 0)
        return false;

    const cpu_list cpus = share_cpus(&arena, setup, &allowed);
    FOR_EACH (cpu, cpus)
        bit_set_add(&shown, *cpu);
    return write_result(call, call->data.args[2], shown.words, (size_t)*value);
}

static bool answer_sysinfo(const struct setup *setup, const struct seccomp_notif *call)
{
    struct sysinfo info;

    if (sysinfo(&info) < 0)
        return false;
    info.totalram = info.freeram = MIN(info.totalram, setup->share.memory / info.mem_unit);
    info.sharedram = info.bufferram = info.totalswap = info.freeswap = 0;
    return write_result(call, call->data.args[0], &info, sizeof info);
}

/* A call that cannot be answered here, such as one with a bad address, goes to the kernel for its error. */
void share_answer_call(const struct setup *setup, int listener)
{
    struct seccomp_notif call = {0};
    int64_t value = 0;

    if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &call) < 0)
        return;

    const bool answered =
        call.data.nr == SYS_sysinfo ? answer_sysinfo(setup, &call) : answer_affinity(setup, &call, &value);
    (void)ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND,
                &(struct seccomp_notif_resp){.id = call.id,
                                             .val = answered ? value : 0,
                                             .flags = answered ? 0 : SECCOMP_USER_NOTIF_FLAG_CONTINUE});
}
