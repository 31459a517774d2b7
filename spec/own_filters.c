/* runcage's own two seccomp filters. The first is an allowlist, so that a system call added to the kernel
 * later fails with ENOSYS and programs fall back to an older one. The second denies dangerous calls and
 * arguments with an ordinary error. Two are needed because libseccomp cannot express "allow, except with this
 * argument" in one. */
#include "spec/plan.h"

#include <errno.h>
#include <linux/falloc.h>
#include <linux/netlink.h>
#include <netinet/in.h>
#include <sched.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

/* clone3 is left out on purpose. Its flags are passed in memory, where a filter cannot see them, so it could
 * create namespaces. */
static const char allowed_calls[] =
    /* files */
    "access chdir chmod chown chroot close close_range copy_file_range creat dup dup2 dup3 faccessat "
    "faccessat2 fadvise64 fallocate fchdir fchmod fchmodat fchmodat2 fchown fchownat fcntl fdatasync "
    "fgetxattr flistxattr flock fremovexattr fsetxattr fstat fstatfs fsync ftruncate futimesat getcwd "
    "getdents getdents64 getxattr ioctl lchown lgetxattr link linkat listxattr llistxattr lremovexattr "
    "lseek lsetxattr lstat mkdir mkdirat mknod mknodat newfstatat open openat openat2 pipe pipe2 pread64 "
    "preadv preadv2 pwrite64 pwritev pwritev2 read readahead readlink readlinkat readv removexattr rename "
    "renameat renameat2 rmdir sendfile setxattr splice stat statfs statx symlink symlinkat sync "
    "sync_file_range syncfs tee truncate umask unlink unlinkat utime utimensat utimes write writev "
    /* waiting */
    "epoll_create epoll_create1 epoll_ctl epoll_pwait epoll_pwait2 epoll_wait eventfd eventfd2 futex "
    "futex_requeue futex_wait futex_waitv futex_wake inotify_add_watch inotify_init inotify_init1 "
    "inotify_rm_watch io_cancel io_destroy io_getevents io_setup io_submit poll ppoll pselect6 select "
    /* memory */
    "brk get_mempolicy madvise map_shadow_stack mbind membarrier memfd_create mincore mlock mlock2 mlockall "
    "mmap mprotect mremap mseal msync munlock munlockall munmap pkey_alloc pkey_free pkey_mprotect "
    "set_mempolicy "
    /* processes */
    "arch_prctl clone execve execveat exit exit_group fork get_robust_list getcpu getpgid getpgrp getpid "
    "getppid getpriority getrandom getrlimit getrusage getsid gettid ioprio_get ioprio_set personality "
    "pidfd_open pidfd_send_signal prctl prlimit64 process_vm_readv process_vm_writev ptrace rseq "
    "sched_get_priority_max sched_get_priority_min sched_getaffinity sched_getattr sched_getparam "
    "sched_getscheduler sched_rr_get_interval sched_setaffinity sched_setattr sched_setparam "
    "sched_setscheduler sched_yield set_robust_list set_tid_address setpgid setpriority setrlimit setsid "
    "sysinfo uname vfork wait4 waitid "
    /* credentials, and confining oneself further */
    "capget capset getegid geteuid getgid getgroups getresgid getresuid getuid landlock_add_rule "
    "landlock_create_ruleset landlock_restrict_self seccomp setfsgid setfsuid setgid setgroups setregid "
    "setresgid setresuid setreuid setuid "
    /* signals and time */
    "alarm clock_getres clock_gettime clock_nanosleep getitimer gettimeofday kill nanosleep pause "
    "restart_syscall rt_sigaction rt_sigpending rt_sigprocmask rt_sigqueueinfo rt_sigreturn rt_sigsuspend "
    "rt_sigtimedwait rt_tgsigqueueinfo setitimer sigaltstack signalfd signalfd4 tgkill time timer_create "
    "timer_delete timer_getoverrun timer_gettime timer_settime timerfd_create timerfd_gettime "
    "timerfd_settime times tkill "
    /* sockets and other IPC */
    "accept accept4 bind connect getpeername getsockname getsockopt listen mq_getsetattr mq_notify mq_open "
    "mq_timedreceive mq_timedsend mq_unlink msgctl msgget msgrcv msgsnd recvfrom recvmmsg recvmsg semctl "
    "semget semop semtimedop sendmmsg sendmsg sendto setsockopt shmat shmctl shmdt shmget shutdown socket "
    "socketpair";

static const char denied_calls[] =
    "unshare setns mount umount2 pivot_root open_tree move_mount fsopen fsconfig fsmount fspick "
    "mount_setattr open_by_handle_at bpf io_uring_setup io_uring_enter io_uring_register add_key "
    "request_key keyctl init_module finit_module delete_module kexec_load kexec_file_load perf_event_open "
    "userfaultfd fanotify_init acct quotactl reboot swapon swapoff settimeofday clock_settime clock_adjtime "
    "adjtimex sethostname setdomainname iopl ioperm modify_ldt vhangup";

static struct seccomp_rule rule_for(struct arena *arena, const char *names, enum filter_action action)
{
    struct seccomp_rule rule = {.action = action};
    char *rest = NULL;

    for (const char *name = strtok_r(arena_strdup(arena, names), " ", &rest); name;
         name = strtok_r(NULL, " ", &rest))
        LIST_PUSH(arena, rule.names, name);
    return rule;
}

#define IS(index, value) ((struct seccomp_argument){index, value, 0, COMPARE_EQ})
#define ABOVE(index, value) ((struct seccomp_argument){index, value, 0, COMPARE_GT})
#define MASKED(index, mask, value) ((struct seccomp_argument){index, mask, value, COMPARE_MASKED_EQ})

/* The kernel reads only the low half of an int argument. A denial that compared all 64 bits could be bypassed
 * by setting the high half. */
#define INT_IS(index, value) MASKED(index, UINT32_MAX, value)

static void deny(struct arena *arena, struct seccomp_profile *filter, const char *names, int error,
                 size_t count, const struct seccomp_argument *arguments)
{
    struct seccomp_rule rule = rule_for(arena, names, ACTION_ERRNO);

    rule.errno_ret = SOME(error);
    for (size_t i = 0; i < count; i++)
        LIST_PUSH(arena, rule.args, arguments[i]);
    LIST_PUSH(arena, filter->rules, rule);
}

#define DENY(names, error, ...)                                                             \
    deny(arena, filter, names, error, COUNT_OF(((struct seccomp_argument[]){__VA_ARGS__})), \
         (struct seccomp_argument[]){__VA_ARGS__})

/* Denies every kind of socket except Unix, TCP, UDP, ping and NETLINK_ROUTE. */
static void deny_unusual_sockets(struct arena *arena, struct seccomp_profile *filter)
{
    static const uint64_t internet[] = {AF_INET, AF_INET6};
    static const uint64_t unusual_types[] = {SOCK_RAW, SOCK_SEQPACKET, SOCK_DCCP, SOCK_PACKET};

    DENY("socket", EPERM, ABOVE(0, AF_NETLINK));
    for (uint64_t family = 0; family < AF_NETLINK; family++)
        if (family != AF_UNIX && family != AF_INET && family != AF_INET6)
            DENY("socket", EPERM, IS(0, family));
    DENY("socket", EPROTONOSUPPORT, IS(0, AF_NETLINK), ABOVE(2, NETLINK_ROUTE));
    FOR_EACH_IN_ARRAY (family, internet) {
        DENY("socket", EPROTONOSUPPORT, IS(0, *family), ABOVE(2, IPPROTO_ICMPV6));
        FOR_EACH_IN_ARRAY (type, unusual_types)
            DENY("socket", EPERM, IS(0, *family), MASKED(1, 0xf, *type));
    }
    DENY("socketpair", EPERM, ABOVE(0, AF_UNIX));
}

static void deny_dangers(struct arena *arena, struct seccomp_profile *filter)
{
    static const uint64_t namespaces[] = {
        CLONE_NEWNS, CLONE_NEWCGROUP, CLONE_NEWUTS, CLONE_NEWIPC, CLONE_NEWUSER, CLONE_NEWPID, CLONE_NEWNET,
    };

    deny(arena, filter, denied_calls, EPERM, 0, NULL);
    FOR_EACH_IN_ARRAY (flag, namespaces)
        DENY("clone", EPERM, MASKED(0, *flag, *flag));
    DENY("ioctl", EPERM, INT_IS(1, TIOCSTI));
    DENY("ioctl", EPERM, INT_IS(1, TIOCLINUX));
    DENY("ioctl", EPERM, INT_IS(1, TIOCSETD));
    deny_unusual_sockets(arena, filter);
}

/* Preallocation takes gigabytes of disk in milliseconds, faster than the disk watcher can react. EOPNOTSUPP
 * makes programs assume that the file system lacks the feature, and write the data instead. Punching holes
 * stays allowed. */
static void deny_preallocation(struct arena *arena, struct seccomp_profile *filter)
{
    /* The numbers of XFS's preallocation ioctls: ALLOCSP, FREESP and RESVSP, the 64-bit forms of those three,
     * ZERO_RANGE, and FSSETXATTR, which sets an extent size hint. Current kernel headers no longer define
     * them all. */
    static const uint64_t ioctls[] = {10, 11, 40, 36, 37, 42, 57, 32};

    DENY("fallocate", EOPNOTSUPP, MASKED(1, FALLOC_FL_PUNCH_HOLE, 0));
    FOR_EACH_IN_ARRAY (number, ioctls)
        DENY("ioctl", EOPNOTSUPP, MASKED(1, _IO(_IOC_TYPEMASK, _IOC_NRMASK), _IO('X', *number)));
}

void own_filters(struct arena *arena, const struct sandbox_plan *plan,
                 struct seccomp_profile filters[OWN_FILTERS])
{
    /* When both filters return an error, the kernel uses that of the filter loaded last. So a denied call
     * gives EPERM and not ENOSYS. */
    filters[0] = (struct seccomp_profile){.default_action = ACTION_ERRNO, .default_errno_ret = SOME(ENOSYS)};
    LIST_PUSH(arena, filters[0].rules, rule_for(arena, allowed_calls, ACTION_ALLOW));
    filters[1] = (struct seccomp_profile){.default_action = ACTION_ALLOW};
    deny_dangers(arena, &filters[1]);
    if (plan->scratch_on_disk)
        deny_preallocation(arena, &filters[1]);

    /* On gVisor `dmesg` shows only a fixed text, and is the usual way to confirm that a program runs in
     * gVisor. */
    if (plan_runs_on(plan) == BACKEND_GVISOR)
        LIST_PUSH(arena, filters[0].rules, rule_for(arena, "syslog", ACTION_ALLOW));
    else
        deny(arena, &filters[1], "syslog", EPERM, 0, NULL);
}
