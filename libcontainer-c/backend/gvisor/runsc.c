/* runsc's bundle and its command line. */
#include "libcontainer-c/backend/gvisor/gvisor.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/text.h"
#include "libcontainer-c/isolation/share.h"
#include "libcontainer-c/linux/namespace.h"
#include "libcontainer-c/linux/process.h"
#include "libcontainer-c/linux/program.h"
#include "libcontainer-c/linux/user_namespace.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <linux/membarrier.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

enum { EXIT_PATIENCE_MS = 2000, BOOT_PATIENCE_MS = 60000 };

/* What the agent needs to mount, and to confine, signal and limit other users' processes. */
static const uint64_t agents_capabilities =
    CAPABILITY(CAP_CHOWN) | CAPABILITY(CAP_KILL) | CAPABILITY(CAP_SETGID) | CAPABILITY(CAP_SETPCAP) |
    CAPABILITY(CAP_SETUID) | CAPABILITY(CAP_SYS_ADMIN) | CAPABILITY(CAP_SYS_RESOURCE);

/* Written afresh, and with no text of the bundle's but the host name and the places of mounts. */
static bool write_bundle(const struct setup *setup, int stage, mount_list shown, struct error *err)
{
    const uint64_t capabilities = agents_capabilities | setup->plan->gvisor.max_capabilities;
    struct process_config agent = {
        .args = {(const char *[]){GUEST_AGENT_PLACE, "gvisor"}, 2, 0},
        .env = {(const char *[]){"HOME=/"}, 1, 0},
        .cwd = "/",
        .capabilities = {.bounding = capabilities, .effective = capabilities, .permitted = capabilities},
    };
    struct utsname names;

    /* A pod's container has its name from the namespace that it joined. */
    if (uname(&names) < 0)
        return fail_errno(err, "read the host name");

    const struct config config = {
        .oci_version = "1.0.2",
        .process = &agent,
        .root = {.path = STAGE "/root", .readonly = stage_root_is_read_only(setup->plan)},
        .hostname = names.nodename,
        .mounts = shown,

        /* So that there is a "linux" object, which runsc takes for granted. It has no cgroup made for it. */
        .cgroups_path = "/",
    };
    const struct bytes text = config_encode(setup->arena, &config);

    return file_replace(stage, "config.json", text.data, text.length, 0600, err);
}

static string_list command_line(const struct setup *setup)
{
    const struct gvisor_plan *gvisor = &setup->plan->gvisor;
    const char *const always[] = {
        gvisor->settings.path,
        arena_format(setup->arena, "--root=%s/state", STAGE),
        "--ignore-cgroups",

        /* runsc's default is on, which leaves gVisor's kernel with capabilities and a wider filter. */
        gvisor->settings.directfs ? "--directfs=true" : "--directfs=false",
        "--overlay2=none",
        "--host-uds=none",
        "--host-fifo=none",
        stage_root_is_shared(setup->plan) ? "--file-access=shared" : "--file-access=exclusive",
        "--file-access-mounts=shared",
        gvisor->host_sockets ? "--network=host" : "--network=none",
    };
    string_list words = {0};

    FOR_EACH_IN_ARRAY (word, always)
        LIST_PUSH(setup->arena, words, *word);
    if (gvisor->settings.platform != PLATFORM_DEFAULT)
        LIST_PUSH(setup->arena, words,
                  arena_format(setup->arena, "--platform=%s",
                               name_of(platform_names, (int)gvisor->settings.platform)));
    if (gvisor->settings.debug_log) {
        LIST_PUSH(setup->arena, words, "--debug");
        LIST_PUSH(setup->arena, words,
                  arena_format(setup->arena, "--debug-log=%s", gvisor->settings.debug_log));
    }

    /* runsc matches an ID by its prefix. Executions' IDs are all of one length. */
    LIST_PUSH(setup->arena, words, "run");
    LIST_PUSH(setup->arena, words, "--bundle=" STAGE);
    LIST_PUSH(setup->arena, words, setup->launch->execution);
    return words;
}

/* Each time that it is loaded, an older runsc registers for a barrier that only its KVM platform uses, and
 * the kernel makes it wait for every CPU. A start loads it three times. If the call is refused, runsc warns
 * and goes on. */
static bool spare_barrier_waits(const struct setup *setup, struct error *err)
{
    struct filter filter = {0};

    if (setup->plan->gvisor.waits_for_barrier && setup->plan->gvisor.settings.platform != PLATFORM_KVM)
        filter_add_refusal(setup->arena, &filter, SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED);
    return filter_load(&filter, &(int){-1}, err);
}

/* runsc takes the size of the machine from /proc/meminfo, since it is told to ignore cgroups. It can mount a
 * /proc of its own only while one that has nothing covered is mounted somewhere. */
static bool show_memory_limit(const struct setup *setup, struct error *err)
{
    const struct setup capped = {.arena = setup->arena, .share.memory = setup->plan->limits[LIMIT_MEMORY]};
    OWNED_FD host = open("/", O_PATH | O_CLOEXEC);
    OWNED_FD proc = open("/proc", O_PATH | O_CLOEXEC);
    pair_list files;

    if (capped.share.memory == NO_LIMIT)
        return true;
    if (!share_files(&capped, &files, err) || !file_replace(AT_FDCWD, STAGE "/meminfo", files.items[0].value,
                                                            strlen(files.items[0].value), 0444, err))
        return false;

    OWNED_FD cover = open(STAGE "/meminfo", O_PATH | O_CLOEXEC);
    return tree_show(host, STAGE "/proc", proc, err) && tree_show(host, "/proc/meminfo", cover, err);
}

/* In host-socket mode runsc keeps the agent's capabilities on the host. A user namespace that owns nothing
 * makes them worthless against the seal, and locks the tree's mounts as they are. */
static _Noreturn void become_runsc(const struct setup *setup, const int fds[3])
{
    struct error err;
    OWNED_FD users = user_namespace_create_mirror(&err);

    umask(022);
    if ((setsid() >= 0 && chdir("/") == 0) || fail_errno(&err, "detach"))
        if (users >= 0 && namespace_join(users, NS_USER, &err) && namespace_make(NS_MOUNT, &err) &&
            show_memory_limit(setup, &err) && spare_barrier_waits(setup, &err))
            program_become((const char *const *)strings_vector(setup->arena, command_line(setup)), fds, 3);
    dprintf(fds[STDERR_FILENO], "%s\n", err.message);
    _exit(127);
}

/* The first line that is no warning of our own causing. After a panic the rest is stack traces. */
static const char *first_complaint(char *log)
{
    for (char *line; (line = strsep(&log, "\n"));) {
        text_make_printable(line);
        if (*line && !strstr(line, "REGISTER_PRIVATE_EXPEDITED) failed: operation not permitted"))
            return line;
    }
    return NULL;
}

/* runsc exits with the agent's status. If the kernel killed for lack of memory, the warden knows that from
 * the cgroup and says so itself, but only once the workload has started. */
static void explain_death(const struct machine *runsc, bool started, struct error *err)
{
    siginfo_t exit = {0};
    char said[4096] = "";

    if (pidfd_await(runsc->pidfds[0], clock_now_ms() + EXIT_PATIENCE_MS))
        (void)waitid(P_PIDFD, (id_t)runsc->pidfds[0], &exit, WEXITED | WNOWAIT);

    const char *line = pread(runsc->log, said, sizeof said - 1, 0) > 0 ? first_complaint(said) : NULL;
    if (line)
        fail(err, "runsc failed: %.600s", line);
    else if (exit.si_code == CLD_EXITED && exit.si_status != 128 + SIGKILL)
        fail(err, "runsc exited with status %d before the workload ended", exit.si_status);
    else if (started)
        fail(err, "runsc or the agent inside it was killed");
    else
        fail(err, "runsc was killed (is the memory limit too low for gVisor?)");
}

bool runsc_start(const struct setup *setup, int stage, mount_list shown, struct machine *runsc,
                 struct error *err)
{
    int ends[2];

    *runsc = (struct machine){.pidfds = {-1, -1, -1},
                              .boot_ms = BOOT_PATIENCE_MS,
                              .if_late = "runsc did not boot within a minute",
                              .explain_death = explain_death};
    if (!write_bundle(setup, stage, shown, err))
        return false;
    runsc->log = memfd_create("runsc-log", MFD_CLOEXEC);
    if (runsc->log < 0 || fcntl(runsc->log, F_SETFL, O_APPEND) < 0 ||
        socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return fail_errno(err, "prepare runsc's standard I/O");

    OWNED_FD agents = ends[1];
    runsc->control = ends[0];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return fail_errno(err, "pipe");

    OWNED_FD until_gone = ends[0];
    const pid_t pid = fork();
    if (pid == 0)
        become_runsc(setup, (const int[]){agents, runsc->log, runsc->log});
    fd_close(&ends[1]);
    runsc->pidfds[0] = pid < 0 ? -1 : pidfd_for(pid);
    return (runsc->pidfds[0] >= 0 && TEMP_FAILURE_RETRY(read(until_gone, &(char){0}, 1)) == 0) ||
           fail_errno(err, "start runsc");
}
