/* Tries one thing and says what came of it. Static, so that it runs in any rootfs. Every loop is bounded. */
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/keyctl.h>
#include <linux/netlink.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

static long number(const char *text)
{
    return strtol(text, NULL, 0);
}

/* Prints "ok" or the errno's name. */
static int report(long result)
{
    puts(result >= 0 ? "ok" : strerrorname_np(errno));
    return result < 0;
}

static int raw_call(char **args)
{
#define CALL(name)        \
    {                     \
#name, SYS_##name \
    }
    static const struct {
        const char *name;
        long number;
    } calls[] = {
        CALL(unshare),
        CALL(setns),
        CALL(mount),
        CALL(fsopen),
        CALL(open_tree),
        CALL(bpf),
        CALL(io_uring_setup),
        CALL(keyctl),
        CALL(add_key),
        CALL(init_module),
        CALL(perf_event_open),
        CALL(userfaultfd),
        CALL(socket),
        CALL(ioctl),
        CALL(clone3),
        CALL(personality),
        CALL(getpgid),
        CALL(pidfd_getfd),
        CALL(open_by_handle_at),
    };
    long values[6] = {0};

    for (int i = 0; i < 6 && args[i + 1]; i++)
        values[i] = (long)strtoul(args[i + 1], NULL, 0);
    for (size_t i = 0; i < sizeof calls / sizeof calls[0]; i++)
        if (strcmp(calls[i].name, args[0]) == 0)
            return report(
                syscall(calls[i].number, values[0], values[1], values[2], values[3], values[4], values[5]));
    return 2;
}

static int numbered_call(char **args)
{
    return report(syscall(number(args[0]), 0L, 0L, 0L));
}

static int clone_with(char **args)
{
    const long pid = syscall(SYS_clone, number(args[0]) | SIGCHLD, 0, 0, 0, 0);

    if (pid == 0)
        _exit(0);
    return report(pid);
}

static void *do_nothing(void *unused)
{
    return unused;
}

static int start_thread(char **args)
{
    pthread_t thread;

    errno = pthread_create(&thread, NULL, do_nothing, args);
    return report(errno ? -1 : 0);
}

static int foreign_abi(char **args)
{
    long result = 20; /* getpid on i386 */

    (void)args;
#ifdef __x86_64__
    __asm__ volatile("int $0x80" : "+a"(result) : : "memory");
#endif
    return report(result);
}

static int session_keyring(char **args)
{
    (void)args;
    return printf("%ld\n", syscall(SYS_keyctl, KEYCTL_GET_KEYRING_ID, KEY_SPEC_SESSION_KEYRING, 1)) < 0;
}

static int in_new_session_keyring(char **args)
{
    return report(syscall(SYS_keyctl, KEYCTL_JOIN_SESSION_KEYRING, NULL) < 0 ? -1 : execvp(args[0], args));
}

static int landlock_version(char **args)
{
    (void)args;
    return printf("%ld\n", syscall(SYS_landlock_create_ruleset, NULL, 0, 1)) < 0;
}

static int inet_socket(int type, char **args, struct sockaddr_storage *address)
{
    struct sockaddr_in *four = (struct sockaddr_in *)address;
    struct sockaddr_in6 *six = (struct sockaddr_in6 *)address;
    const struct timeval patience = {.tv_sec = 2};

    *address = (struct sockaddr_storage){.ss_family = strchr(args[0], ':') ? AF_INET6 : AF_INET};
    four->sin_port = htons((uint16_t)number(args[1]));
    inet_pton(address->ss_family, args[0],
              address->ss_family == AF_INET ? (void *)&four->sin_addr : (void *)&six->sin6_addr);

    const int fd = socket(address->ss_family, type, 0);
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
    return fd;
}

static int send_udp(char **args)
{
    struct sockaddr_storage address;
    const int fd = inet_socket(SOCK_DGRAM, args, &address);

    return report(sendto(fd, "probe", 5, 0, (struct sockaddr *)&address, sizeof address));
}

static int connect_tcp(char **args)
{
    struct sockaddr_storage address;
    const int fd = inet_socket(SOCK_STREAM, args, &address);

    return report(connect(fd, (struct sockaddr *)&address, sizeof address));
}

/* Listens, and leaves a child to keep the socket open for a while. */
static int serve(int fd, const void *address, socklen_t length)
{
    if (bind(fd, address, length) < 0 || listen(fd, 16) < 0)
        return report(-1);
    if (fork() == 0) {
        dup2(fd, 0);
        syscall(SYS_close_range, 1, ~0U, 0);
        sleep(30);
        _exit(0);
    }
    return 0;
}

static int listen_tcp(char **args)
{
    struct sockaddr_storage address;
    const int fd = inet_socket(SOCK_STREAM, args, &address);

    return serve(fd, &address, sizeof address);
}

static struct sockaddr_un unix_address(const char *path)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};

    strncpy(address.sun_path, path, sizeof address.sun_path - 1);
    return address;
}

static int listen_unix(char **args)
{
    const struct sockaddr_un address = unix_address(args[0]);

    return serve(socket(AF_UNIX, SOCK_STREAM, 0), &address, sizeof address);
}

static int connect_unix(char **args)
{
    const struct sockaddr_un address = unix_address(args[0]);

    return report(
        connect(socket(AF_UNIX, SOCK_STREAM, 0), (const struct sockaddr *)&address, sizeof address));
}

static int send_datagram(char **args)
{
    const struct sockaddr_un address = unix_address(args[0]);

    return report(sendto(socket(AF_UNIX, SOCK_DGRAM, 0), args[1], strlen(args[1]), 0,
                         (const struct sockaddr *)&address, sizeof address));
}

/* Queues data that nobody reads on up to COUNT loopback connections, and prints how many MiB it took. */
static int hog_tcp(char **args)
{
    static char block[65536];
    struct sockaddr_storage address;
    const int listener = inet_socket(SOCK_STREAM, (char *[]){"127.0.0.1", "8080"}, &address);
    long queued = 0;

    if (bind(listener, (struct sockaddr *)&address, sizeof address) < 0 || listen(listener, 1000) < 0)
        return report(-1);
    for (long made = 0; made < number(args[0]); made++) {
        const int fd = inet_socket(SOCK_STREAM, (char *[]){"127.0.0.1", "8080"}, &address);

        if (connect(fd, (struct sockaddr *)&address, sizeof address) < 0 || accept(listener, NULL, NULL) < 0)
            break;
        for (long sent = 0, blocks = 0;
             blocks < 128 && (sent = send(fd, block, sizeof block, MSG_DONTWAIT)) > 0; blocks++)
            queued += sent;
    }
    return printf("%ld\n", queued >> 20) < 0;
}

static int hog_memory(char **args)
{
    for (long mebibytes = 0; mebibytes < number(args[0]); mebibytes++)
        memset(mmap(NULL, 1 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1, 1 << 20);
    return report(0);
}

/* Doubles DEPTH times, each process retrying for as long as the run lasts, but ten seconds at most. */
static int fork_bomb(char **args)
{
    const time_t end = time(NULL) + 10;

    for (long depth = 0; time(NULL) < end; usleep(20000))
        depth += depth < number(args[0]) && fork() >= 0;
    return 0;
}

static int count_forks(char **args)
{
    long made = 0;

    for (; made < number(args[0]); made++) {
        const pid_t pid = fork();

        if (pid < 0)
            break;
        if (pid == 0)
            _exit((int)sleep(10));
    }
    return printf("%ld\n", made) < 0;
}

static int no_new_privileges(char **args)
{
    (void)args;
    return printf("%d\n", prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0)) < 0;
}

static int spin(char **args)
{
    for (const time_t end = time(NULL) + number(args[0]); time(NULL) < end;)
        continue;
    return 0;
}

static int flood(char **args)
{
    static char block[65536];

    memset(block, 'x', sizeof block);
    for (long left = number(args[0]), done = 0; left > 0; left -= done) {
        done = write(STDOUT_FILENO, block, left < (long)sizeof block ? (size_t)left : sizeof block);
        if (done < 0)
            return 1;
    }
    return 0;
}

static int outlive_parent(char **args)
{
    prctl(PR_SET_PDEATHSIG, 0, 0, 0, 0);
    report(0);
    (void)fflush(stdout);
    return (int)sleep((unsigned)number(args[0]));
}

static int rename_path(char **args)
{
    return report(rename(args[0], args[1]));
}

/* Runs a command as an engine's monitor does, and prints the status of the pid that it left in a file. */
static int reap(char **args)
{
    char digits[16] = "";
    int status = 0;

    prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0);
    if (fork() == 0)
        _exit(execvp(args[1], args + 1));
    for (pid_t pid; (pid = wait(&status)) > 0;) {
        const int fd = open(args[0], O_RDONLY);

        if (fd >= 0 && read(fd, digits, sizeof digits - 1) > 0 && pid == number(digits))
            return printf("reaped %d\n", WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status)) <
                   0;
        close(fd);
    }
    return 1;
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        int arguments;
        int (*run)(char **args);
    } probes[] = {
        {"call", 1, raw_call},
        {"clone", 1, clone_with},
        {"thread", 0, start_thread},
        {"foreign-abi", 0, foreign_abi},
        {"keyring", 0, session_keyring},
        {"udp", 2, send_udp},
        {"tcp", 2, connect_tcp},
        {"listen", 2, listen_tcp},
        {"unix-listen", 1, listen_unix},
        {"unix", 1, connect_unix},
        {"hog", 1, hog_memory},
        {"fork-bomb", 1, fork_bomb},
        {"forks", 1, count_forks},
        {"spin", 1, spin},
        {"flood", 1, flood},
        {"outlive", 1, outlive_parent},
        {"rename", 2, rename_path},
        {"reap", 2, reap},
        {"number", 1, numbered_call},
        {"datagram", 2, send_datagram},
        {"hog-tcp", 1, hog_tcp},
        {"no-new-privileges", 0, no_new_privileges},
        {"landlock", 0, landlock_version},
        {"in-session", 1, in_new_session_keyring},
    };

    for (size_t i = 0; i < sizeof probes / sizeof probes[0]; i++)
        if (argc >= 2 + probes[i].arguments && strcmp(argv[1], probes[i].name) == 0)
            return probes[i].run(argv + 2);
    (void)fputs("probe: unknown probe, or too few arguments\n", stderr);
    return 2;
}
