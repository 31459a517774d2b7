/* What a microVM is made of, found and opened before anything is made. */
#include "libcontainer-c/backend/microvm/microvm.h"

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "libcontainer-c/linux/mount.h"
#include "libcontainer-c/linux/own_binary.h"
#include "libcontainer-c/linux/user_namespace.h"

#include <fcntl.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/utsname.h>
#include <unistd.h>

enum { ENOUGH_OPEN_FILES = 1 << 20 };

/* From the x86 boot protocol. */
enum { SETUP_HEADER = 0x200, SETUP_MAGIC = 0x202, SETUP_VERSION_POINTER = 0x20e };

const char *vm_files_qemu(void)
{
    return first_existing(
        (const char *const[]){"/usr/local/bin/qemu-system-x86_64", "/usr/bin/qemu-system-x86_64", NULL});
}

const char *vm_files_virtiofsd(void)
{
    return first_existing((const char *const[]){"/usr/libexec/virtiofsd", QEMUS_VIRTIOFSD, NULL});
}

static bool check_host(struct error *err)
{
    struct utsname names;

    if (uname(&names) < 0 || !text_equal(names.machine, "x86_64"))
        return fail(err, "QEMU has a microvm machine for x86-64 alone (backend)");
    return (geteuid() == 0 && in_hosts_user_namespace()) || fail(err, "a microVM needs root (backend)");
}

static const char *examine_programs(struct arena *arena, const char *cache, struct error *err)
{
    const char *qemu = vm_files_qemu();
    const char *virtiofsd = vm_files_virtiofsd();
    struct stat file;

    if (!qemu)
        fail(err, "qemu-system-x86_64 is in neither /usr/local/bin nor /usr/bin: install qemu-system-x86 "
                  "(backend)");
    else if (!virtiofsd)
        fail(err, "virtiofsd is in neither /usr/libexec nor /usr/lib/qemu: install virtiofsd (backend)");
    else if (check_only_root_can_change(virtiofsd, &file, err) &&
             check_only_root_can_change(qemu, &file, err))
        return program_version(arena, qemu, &file, "QEMU emulator version ", cache, err);
    return NULL;
}

static bool add_to_vm_files(struct arena *arena, fd_list *vm_files, const char *path, struct error *err)
{
    struct stat status;

    LIST_PUSH(arena, *vm_files, open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC));
    if (fstat(vm_files->items[vm_files->count - 1], &status) < 0)
        return fail(err, "%s cannot be read", path);
    return (status.st_mode & S_IROTH) ||
           fail(err, "%s must be readable by all, since its reader has no privilege", path);
}

/* What `make microvm` leaves beside the agent is trusted as that is. */
static bool add_image(struct arena *arena, fd_list *vm_files, const char *agent, const char *part,
                      const char *chosen, struct error *err)
{
    const char *path =
        chosen ? chosen : arena_format(arena, "%s/microvm-%s", path_parent(arena, agent), part);
    struct stat status;

    if (!chosen && access(path, F_OK) < 0)
        return fail(err,
                    "there is no guest %s at %s: run `make microvm`, or make-microvm-image in that folder "
                    "(microvm.%s)",
                    part, path, part);
    return ((!chosen || check_only_root_can_change(path, &status, err)) &&
            add_to_vm_files(arena, vm_files, path, err)) ||
           fail(err, "%s (microvm.%s)", arena_strdup(arena, err->message), part);
}

/* The host's node is not for user 65534 to open, and in a user namespace no other could be made. */
static bool add_kvm(struct arena *arena, fd_list *vm_files, struct error *err)
{
    struct stat node;

    if (stat("/dev/kvm", &node) < 0 || !S_ISCHR(node.st_mode))
        return fail(err,
                    "this host has no /dev/kvm; emulation is no security boundary, and runs only where the "
                    "profile says \"tcg\" (microvm.accel)");
    LIST_PUSH(arena, *vm_files,
              tree_create("tmpfs", "dev", (string_list){(const char *[]){"mode=755"}, 1, 0}, err));

    const int devices = vm_files->items[VM_FILES_DEVICES];
    return devices >= 0 &&
           ((mknodat(devices, "kvm", S_IFCHR, node.st_rdev) == 0 && fchmodat(devices, "kvm", 0666, 0) == 0) ||
            fail_errno(err, "make a node for KVM"));
}

static const char *kernel_release(struct arena *arena, int kernel)
{
    unsigned char header[SETUP_VERSION_POINTER + 2];
    char release[65] = "";

    if (pread(kernel, header, sizeof header, 0) != sizeof header ||
        memcmp(header + SETUP_MAGIC, "HdrS", 4) != 0 ||
        pread(kernel, release, sizeof release - 1,
              SETUP_HEADER + (header[SETUP_VERSION_POINTER] | header[SETUP_VERSION_POINTER + 1] << 8)) <= 0)
        return "unknown";
    release[strcspn(release, " ")] = '\0';
    text_make_printable(release);
    return arena_strdup(arena, release);
}

/* For virtiofsd, which is forked where this can no longer be done. Without it the sandbox sees fewer files at
 * once. */
static void make_room_for_files(void)
{
    struct rlimit files;

    if (getrlimit(RLIMIT_NOFILE, &files) == 0 && files.rlim_max < ENOUGH_OPEN_FILES)
        (void)setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_cur, ENOUGH_OPEN_FILES});
}

bool vm_files_gather(struct arena *arena, struct sandbox_plan *plan, const char *cache,
                     struct handles *handles, const char **version, struct error *err)
{
    const struct microvm_settings *settings = &plan->microvm.settings;
    const char *qemu = check_host(err) ? examine_programs(arena, cache, err) : NULL;
    const char *agent = qemu ? own_helper_path(arena, AGENT_PROGRAM, err) : NULL;
    fd_list *vm_files = &handles->vm_files;

    if (!agent || !add_to_vm_files(arena, vm_files, agent, err) ||
        !add_image(arena, vm_files, agent, "kernel", settings->kernel, err) ||
        !add_image(arena, vm_files, agent, "initrd", settings->initrd, err) ||
        (settings->accel == ACCEL_KVM && !add_kvm(arena, vm_files, err)))
        return false;
    make_room_for_files();
    *version = arena_format(arena, "QEMU %.*s, %s, Linux %s", (int)strcspn(qemu, " "), qemu,
                            name_of(accelerator_names, (int)settings->accel),
                            kernel_release(arena, vm_files->items[VM_FILES_KERNEL]));
    return true;
}
