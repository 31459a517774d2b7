/* Reads /proc/PID/stat, and wraps the pidfd and clone system calls. */
#include "libcontainer-c/linux/process.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/file.h"
#include "base/log.h"
#include "base/number.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/sched.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Fields of /proc/PID/stat, and the kernel's PF_EXITING bit in the flags field. */
enum { FLAGS_FIELD = 9, START_TIME_FIELD = 22, EXIT_CODE_FIELD = 52, FLAG_EXITING = 4 };

struct stat_field {
    int number;
    void *value; /* where to store the field, as a 64-bit integer */
};

/* `wanted` must be sorted by field number. The numbers are those of proc(5). */
static bool read_stat(const char *process, const struct stat_field *wanted, size_t count, struct error *err)
{
    OWNED_ARENA arena = {0};
    struct bytes stat;
    uint64_t value = 0;
    int number = 2;

    if (!file_read(&arena, AT_FDCWD, arena_format(&arena, "/proc/%s/stat", process), 4096, &stat, err))
        return false;

    /* The second field is the program's name in brackets. It may itself hold spaces and brackets, so counting
     * starts from the last ')'. */
    const char *field = strrchr(stat.data, ')');
    for (size_t i = 0; i < count; i++) {
        for (; field && number < wanted[i].number; number++)
            field = strchr(field + 1, ' ');
        if (!field || !number_parse_u64(arena_strndup(&arena, field + 1, strcspn(field + 1, " \n")), &value))
            return fail(err, "/proc/%s/stat has no field %d", process, wanted[i].number);
        memcpy(wanted[i].value, &value, sizeof value);
    }
    return true;
}

static bool read_stat_field(pid_t pid, int number, void *value, struct error *err)
{
    char process[16];

    text_format(process, sizeof process, "%d", pid);
    return read_stat(process, &(struct stat_field){number, value}, 1, err);
}

bool process_read_own_layout(struct prctl_mm_map *layout, struct error *err)
{
    const struct stat_field fields[] = {
        {26, &layout->start_code}, {27, &layout->end_code}, {28, &layout->start_stack},
        {45, &layout->start_data}, {46, &layout->end_data}, {47, &layout->start_brk},
        {48, &layout->arg_start},  {49, &layout->arg_end},  {50, &layout->env_start},
        {51, &layout->env_end},
    };

    return read_stat("self", fields, COUNT_OF(fields), err);
}

const char *boot_identify(struct arena *arena)
{
    OWNED_FD fd = open("/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC);
    char id[sizeof "01234567-0123-0123-0123-0123456789ab" - 1];

    return fd >= 0 && read(fd, id, sizeof id) == sizeof id ? arena_strndup(arena, id, sizeof id) : NULL;
}

bool process_identify(pid_t pid, struct process_id *id, struct error *err)
{
    id->pid = pid;
    return read_stat_field(pid, START_TIME_FIELD, &id->start_time, err);
}

bool process_is_exiting(pid_t pid, int *status)
{
    uint64_t flags = 0;
    uint64_t code = 0;
    struct error gone;

    if (!read_stat_field(pid, FLAGS_FIELD, &flags, &gone) || !(flags & FLAG_EXITING) ||
        !read_stat_field(pid, EXIT_CODE_FIELD, &code, &gone))
        return false;
    *status = (int)code;
    return true;
}

bool process_exists(struct process_id id)
{
    struct process_id found;
    struct error err;

    return id.pid > 0 && process_identify((pid_t)id.pid, &found, &err) && found.start_time == id.start_time;
}

int process_open(struct process_id id)
{
    /* The pidfd is opened before the start time is compared. In the other order, the pid could be reused in
     * between, and the pidfd would refer to an unrelated process. */
    OWNED_FD pidfd = id.pid > 0 ? pidfd_for((pid_t)id.pid) : -1;
    struct error err = {.code = pidfd < 0 && id.pid > 0 ? errno : ESRCH};
    struct process_id found;

    if (pidfd >= 0 && !pidfd_await(pidfd, 0) && process_identify((pid_t)id.pid, &found, &err) &&
        found.start_time == id.start_time)
        return fd_take(&pidfd);
    errno = errno_is_trouble(err.code) ? err.code : ESRCH;
    return -1;
}

bool process_is_alive(struct process_id id)
{
    OWNED_FD pidfd = process_open(id);

    return pidfd >= 0 || errno != ESRCH;
}

int pidfd_for(pid_t pid)
{
    return (int)syscall(SYS_pidfd_open, pid, 0);
}

int pidfd_copy_descriptor(int pidfd, int fd)
{
    return (int)syscall(SYS_pidfd_getfd, pidfd, fd, 0);
}

bool pidfd_signal(int pidfd, int signal)
{
    return syscall(SYS_pidfd_send_signal, pidfd, signal, NULL, 0) == 0;
}

bool pidfd_queue(int pidfd, int signal, int value)
{
    siginfo_t info = {.si_signo = signal, .si_code = SI_QUEUE};

    info.si_int = value;
    return syscall(SYS_pidfd_send_signal, pidfd, signal, &info, 0) == 0;
}

bool pidfd_await(int pidfd, int64_t deadline_ms)
{
    struct pollfd ended = {.fd = pidfd, .events = POLLIN};

    return TEMP_FAILURE_RETRY(poll(&ended, 1, clock_timeout_until(deadline_ms))) > 0;
}

static pid_t clone_into(int cgroup, struct clone_args arguments)
{
    if (cgroup >= 0) {
        arguments.flags |= (uint64_t)CLONE_INTO_CGROUP;
        arguments.cgroup = (unsigned)cgroup;
    }
    return (pid_t)syscall(SYS_clone3, &arguments, sizeof arguments);
}

pid_t fork_child(int cgroup)
{
    return clone_into(cgroup, (struct clone_args){.exit_signal = SIGCHLD});
}

pid_t fork_sibling(int cgroup)
{
    return clone_into(cgroup, (struct clone_args){.flags = CLONE_PARENT});
}

pid_t process_run_child(int (*work)(void *argument), void *argument, int flags)
{
    enum { STACK_BYTES = 256 << 10 };
    char *stack =
        mmap(NULL, STACK_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);

    if (stack == MAP_FAILED)
        return -1;

    const pid_t child =
        clone(work, stack + STACK_BYTES, flags | CLONE_VM | CLONE_FILES | CLONE_VFORK, argument);
    munmap(stack, STACK_BYTES);
    return child;
}

bool process_become_helper(const char *name, const int *kept, size_t count, struct error *err)
{
    log_leave_stderr();
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        close(fd);
    return fd_close_all_but(kept, count, err) &&
           ((chdir("/") == 0 && prctl(PR_SET_NAME, name, 0, 0, 0) == 0) || fail_errno(err, "detach"));
}
