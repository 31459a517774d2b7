/* Harms one system call of a command: saboteur UNTIL WARDEN PROCESS NUMBER TURN HARM COMMAND...
 *
 * It traces the command and all that descends from it, and the process WARDEN unless that is 0. The command
 * is the process "0", the warden "w", and the second child of "0" is "0.2". When PROCESS is about to make the
 * call NUMBER for the TURNth time, HARM kills it ("kill") or fails the call (an errno's number). With "-" for
 * PROCESS it lists the calls. UNTIL is "command" or "all": whose end to wait for, if the command succeeds.
 * The status is the command's.
 *
 * Descriptor 3 is a socket, on which it says "call PROCESS NUMBER TURN" for a call that it lists or harms,
 * and "exec PID" for a descendant that has just become another program. That is held until a byte comes back,
 * and is then traced no more. */
#include <elf.h>
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

enum { CHANNEL = 3, MAX_TRACEES = 256, NUMBERS = 1024, BROKEN = 125 };

static struct tracee {
    pid_t pid;
    char name[64]; /* empty until its parent's fork has been seen */
    int children;
    int turns[NUMBERS];
    bool failing;
} tracees[MAX_TRACEES];

static struct {
    const char *process;
    long number, turn;
    long error; /* 0 to kill */
} order;

static _Noreturn void die(const char *what)
{
    perror(what);
    exit(BROKEN);
}

static struct tracee *find(pid_t pid)
{
    for (size_t i = 0; i < MAX_TRACEES; i++)
        if (tracees[i].pid == pid)
            return &tracees[i];
    return NULL;
}

static struct tracee *add(pid_t pid)
{
    struct tracee *tracee = find(0);

    if (!tracee)
        die("too many processes");
    *tracee = (struct tracee){.pid = pid};
    return tracee;
}

static void seize(pid_t pid, const char *name)
{
    const long options = PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK |
                         PTRACE_O_TRACECLONE | PTRACE_O_TRACEEXEC;

    if (ptrace(PTRACE_SEIZE, pid, NULL, options) < 0 || ptrace(PTRACE_INTERRUPT, pid, NULL, NULL) < 0)
        die("ptrace");
    (void)snprintf(add(pid)->name, sizeof tracees->name, "%s", name);
}

/* At a call's start this turns it into none, and at its end it gives the result. */
static void fail_call(pid_t pid, bool at_start)
{
    struct user_regs_struct registers;
    struct iovec set = {&registers, sizeof registers};

    if (ptrace(PTRACE_GETREGSET, pid, NT_PRSTATUS, &set) < 0)
        return;
#ifdef __aarch64__
    if (at_start)
        ptrace(PTRACE_SETREGSET, pid, NT_ARM_SYSTEM_CALL, &(struct iovec){&(int){-1}, sizeof(int)});
    else
        registers.regs[0] = (unsigned long)-order.error;
#else
    if (at_start)
        registers.orig_rax = -1UL;
    else
        registers.rax = (unsigned long)-order.error;
#endif
    ptrace(PTRACE_SETREGSET, pid, NT_PRSTATUS, &set);
}

static void at_call(struct tracee *tracee)
{
    struct __ptrace_syscall_info info = {0};

    if (tracee->failing)
        fail_call(tracee->pid, false);
    tracee->failing = false;
    if (ptrace(PTRACE_GET_SYSCALL_INFO, tracee->pid, sizeof info, &info) < 0 ||
        info.op != PTRACE_SYSCALL_INFO_ENTRY || info.entry.nr >= NUMBERS)
        return;

    const long number = (long)info.entry.nr;
    const int turn = ++tracee->turns[number];
    const bool due = strcmp(order.process, tracee->name) == 0 && number == order.number && turn == order.turn;
    if (due || strcmp(order.process, "-") == 0)
        dprintf(CHANNEL, "call %s %ld %d\n", tracee->name, number, turn);
    if (!due)
        return;
    tracee->failing = order.error != 0;
    if (tracee->failing)
        fail_call(tracee->pid, true);
    else
        kill(tracee->pid, SIGKILL);
}

/* The child may have stopped already, and then waits for its name. */
static void at_fork(struct tracee *parent)
{
    unsigned long pid = 0;
    char name[sizeof parent->name];

    if (ptrace(PTRACE_GETEVENTMSG, parent->pid, NULL, &pid) < 0)
        return;

    struct tracee *early = find((pid_t)pid);
    (void)snprintf(name, sizeof name, "%.48s.%d", parent->name, ++parent->children);
    memcpy((early ? early : add((pid_t)pid))->name, name, sizeof name);
    if (early)
        ptrace(PTRACE_SYSCALL, early->pid, NULL, 0L);
}

static void at_stop(struct tracee *tracee, int status)
{
    const int event = status >> 16;
    const bool in_call = WSTOPSIG(status) == (SIGTRAP | 0x80);

    if (event == PTRACE_EVENT_EXEC && strcmp(tracee->name, "0") != 0) {
        if (dprintf(CHANNEL, "exec %d\n", tracee->pid) < 0 || read(CHANNEL, &(char){0}, 1) != 1)
            die("report an exec");
        ptrace(PTRACE_DETACH, tracee->pid, NULL, 0L);
        tracee->pid = 0;
        return;
    }
    if (in_call)
        at_call(tracee);
    if (event == PTRACE_EVENT_FORK || event == PTRACE_EVENT_VFORK || event == PTRACE_EVENT_CLONE)
        at_fork(tracee);
    ptrace(PTRACE_SYSCALL, tracee->pid, NULL, in_call || event ? 0L : (long)WSTOPSIG(status));
}

static pid_t start(char **command)
{
    int gate[2];

    if (pipe2(gate, O_CLOEXEC) < 0)
        die("pipe");

    const pid_t pid = fork();
    if (pid == 0) {
        if (close(CHANNEL) == 0 && read(gate[0], &(char){0}, 1) == 1)
            execvp(command[0], command);
        die(command[0]);
    }
    seize(pid, "0");
    if (waitpid(pid, NULL, __WALL) < 0 || write(gate[1], "", 1) != 1 ||
        ptrace(PTRACE_SYSCALL, pid, NULL, 0L) < 0)
        die("start the command");
    return pid;
}

int main(int argc, char **argv)
{
    int result = BROKEN;
    int status = 0;

    if (argc < 8)
        die("too few arguments");
    order.process = argv[3];
    order.number = strtol(argv[4], NULL, 10);
    order.turn = strtol(argv[5], NULL, 10);
    order.error = strtol(argv[6], NULL, 10);
    if (strcmp(argv[2], "0") != 0)
        seize((pid_t)strtol(argv[2], NULL, 10), "w");

    const pid_t command = start(argv + 7);
    for (pid_t pid; (pid = waitpid(-1, &status, __WALL)) > 0;) {
        struct tracee *tracee = find(pid);

        if (WIFSTOPPED(status) && tracee)
            at_stop(tracee, status);
        else if (WIFSTOPPED(status))
            add(pid);
        else if (tracee)
            tracee->pid = 0;
        if (WIFSTOPPED(status) || pid != command)
            continue;
        result = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
        if (result != 0 || strcmp(argv[1], "command") == 0)
            break;
    }
    return result;
}
