/* Starts the machine's three processes, joined by sockets, and says why one of them ended. */
#include "libcontainer-c/backend/microvm/microvm.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/text.h"
#include "libcontainer-c/linux/process.h"
#include "libcontainer-c/linux/unix_socket.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define FILES_SOCKET "files.sock"

enum { EXIT_PATIENCE_MS = 200, LOG_BYTES = 16384 };

static const char *const process_names[] = {
    [ROLE_VMM] = "QEMU", [ROLE_FILE_SERVER] = "virtiofsd", [ROLE_BRIDGE] = BRIDGE_NAME};

/* The first, since the rest are its consequences. */
static const char *first_complaint(int log, char said[LOG_BYTES])
{
    char *rest = pread(log, said, LOG_BYTES - 1, 0) > 0 ? said : NULL;

    for (char *line; (line = strsep(&rest, "\r\n"));) {
        text_make_printable(line);
        if (*line && (*line != '[' || strstr(line, "Kernel panic")) && !strstr(line, "warning:"))
            return line;
    }
    return NULL;
}

static void explain_death(const struct machine *machine, bool started, struct error *err)
{
    const int64_t deadline = clock_now_ms() + EXIT_PATIENCE_MS;
    siginfo_t exits[MAX_MACHINE_PROCESSES] = {0};
    char said[LOG_BYTES] = "";

    for (size_t i = 0; i < MAX_MACHINE_PROCESSES; i++) {
        if (pidfd_await(machine->pidfds[i], deadline))
            (void)waitid(P_PIDFD, (id_t)machine->pidfds[i], &exits[i], WEXITED | WNOWAIT);
        if (exits[i].si_code == CLD_KILLED || exits[i].si_code == CLD_DUMPED) {
            fail(err, "the microVM's %s was ended by signal %d", process_names[i], exits[i].si_status);
            return;
        }
    }

    const char *complaint = started ? NULL : first_complaint(machine->log, said);
    if (complaint)
        fail(err, "the microVM failed: %.600s", complaint);
    else if (exits[ROLE_BRIDGE].si_status == BRIDGE_PROTOCOL_ERROR)
        fail(err, "the microVM's guest broke the protocol");
    else
        fail(err, "the microVM stopped before the workload ended");
}

/* Writes beyond its size fail, so a guest cannot fill memory through its console. */
static int make_log(void)
{
    OWNED_FD log = memfd_create("microvm-log", MFD_CLOEXEC | MFD_ALLOW_SEALING);

    return ftruncate(log, LOG_BYTES) == 0 &&
                   fcntl(log, F_ADD_SEALS, F_SEAL_GROW | F_SEAL_SHRINK | F_SEAL_SEAL) == 0
               ? fd_take(&log)
               : -1;
}

struct wiring {
    int silence[2];
    int control[2], link[2];
    int files_listener, files;
};

static void wiring_close(struct wiring *wiring)
{
    for (size_t end = 0; end < 2; end++) {
        fd_close(&wiring->silence[end]);
        fd_close(&wiring->control[end]);
        fd_close(&wiring->link[end]);
    }
    fd_close(&wiring->files_listener);
    fd_close(&wiring->files);
}

static bool wire(int stage, struct wiring *wiring, struct error *err)
{
    if (pipe2(wiring->silence, O_CLOEXEC) < 0 ||
        socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, wiring->control) < 0 ||
        socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, wiring->link) < 0)
        return fail_errno(err, "connect the microVM's processes");
    wiring->files_listener = unix_listen(stage, FILES_SOCKET, SOCK_STREAM, err);
    wiring->files = wiring->files_listener < 0 ? -1 : unix_connect(stage, FILES_SOCKET, err);
    return wiring->files >= 0;
}

static bool start_processes(const struct setup *setup, int jail, const struct wiring *wiring,
                            struct machine *machine, struct error *err)
{
    const int *vm_files = setup->launch->handles->vm_files.items;
    const int log = machine->log;
    const char *bridge = arena_format(setup->arena, "/proc/self/fd/%d", BRIDGE_BINARY);
    const struct jailed processes[] = {
        [ROLE_VMM] =
            {vmm_command(setup->arena, setup->plan),
             (const int[]){
                 wiring->silence[0], log, log, [QEMU_LINK] = wiring->link[1], [QEMU_FILES] = wiring->files,
                 [QEMU_KERNEL] = vm_files[VM_FILES_KERNEL], [QEMU_INITRD] = vm_files[VM_FILES_INITRD]},
             QEMU_DESCRIPTORS, ROLE_VMM},
        [ROLE_FILE_SERVER] = {file_server_command(setup->arena),
                              (const int[]){wiring->silence[0], log,
                                            log, [VIRTIOFSD_LISTENER] = wiring->files_listener},
                              VIRTIOFSD_DESCRIPTORS, ROLE_FILE_SERVER},
        [ROLE_BRIDGE] =
            {(string_list){(const char *[]){bridge, "bridge"}, 2, 0},
             (const int[]){wiring->control[1], log,
                           log, [BRIDGE_LINK] = wiring->link[0], [BRIDGE_BINARY] = vm_files[VM_FILES_BRIDGE]},
             BRIDGE_DESCRIPTORS, ROLE_BRIDGE},
    };

    for (size_t i = 0; i < COUNT_OF(processes); i++)
        if ((machine->pidfds[i] = jail_start(setup, jail, &processes[i], err)) < 0)
            return false;
    return true;
}

bool machine_start(const struct setup *setup, int stage, struct machine *machine, struct error *err)
{
    const uint64_t boot_ms = setup->plan->microvm.settings.boot_ms;
    CLEANUP(wiring_close) struct wiring wiring = {{-1, -1}, {-1, -1}, {-1, -1}, -1, -1};
    OWNED_FD jail = jail_build(stage, err);

    if (jail < 0 || !wire(stage, &wiring, err))
        return false;
    *machine = (struct machine){
        .log = make_log(),
        .control = fd_take(&wiring.control[0]),
        .boot_ms = boot_ms == NO_LIMIT ? NEVER : (int64_t)boot_ms,
        .if_late = arena_format(setup->arena, "the microVM did not boot within %s (microvm.bootTime)",
                                limit_format(LIMIT_WALL_TIME, boot_ms).text),
        .sandbox = guest_plan_of(setup),
        .explain_death = explain_death,
    };
    return (machine->log >= 0 || fail_errno(err, "make the microVM's log")) &&
           start_processes(setup, jail, &wiring, machine, err);
}
