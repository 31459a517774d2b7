/* Writes and reads ID maps through a short-lived child, and allocates unique ID ranges. */
#include "libcontainer-c/linux/user_namespace.h"

#include "base/fd.h"
#include "base/number.h"
#include "libcontainer-c/linux/namespace.h"
#include "libcontainer-c/linux/process.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/securebits.h>
#include <sched.h>
#include <spawn.h>
#include <string.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define RANGES_FILE "/run/runcage-ids"

/* The ranges lie above the IDs that systemd and useradd hand out, and below 2^31, from where some programs
 * treat IDs as negative. */
enum { FIRST_UNIQUE_ID = 0x70000000, RANGE_SIZE = 65536, RANGES = 4000 };

bool in_hosts_user_namespace(void)
{
    static const ino_t initial = 0xeffffffd; /* fixed in the kernel */
    struct stat own;

    return !namespace_of("self", NS_USER, &own) || own.st_ino == initial;
}

bool id_on_host(id_mapping_list mappings, uint32_t id, uint32_t *host_id)
{
    FOR_EACH (mapping, mappings) {
        if (id >= mapping->container_id && id - mapping->container_id < mapping->size) {
            *host_id = mapping->host_id + (id - mapping->container_id);
            return true;
        }
    }
    return false;
}

/* Without privilege, the IDs that /etc/subuid and /etc/subgid grant can be mapped only through the setuid
 * programs newuidmap and newgidmap. */
static bool run_map_helper(struct arena *arena, const char *helper, pid_t pid, id_mapping_list mappings,
                           struct error *err)
{
    string_list args = {0};
    pid_t child = 0;
    int status = 0;

    LIST_PUSH(arena, args, helper);
    LIST_PUSH(arena, args, arena_format(arena, "%d", pid));
    FOR_EACH (mapping, mappings) {
        LIST_PUSH(arena, args, arena_format(arena, "%u", mapping->container_id));
        LIST_PUSH(arena, args, arena_format(arena, "%u", mapping->host_id));
        LIST_PUSH(arena, args, arena_format(arena, "%u", mapping->size));
    }
    if (posix_spawnp(&child, helper, NULL, NULL, strings_vector(arena, args), environ) != 0)
        return fail(err, "mapping IDs other than your own takes %s, from the package uidmap", helper);
    return (TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) == child && status == 0) ||
           fail(err, "%s refused the mappings", helper);
}

static bool write_map(pid_t pid, char kind, id_mapping_list mappings, struct error *err)
{
    OWNED_ARENA arena = {0};
    const uint32_t own_id = kind == 'u' ? geteuid() : getegid();
    const bool only_own =
        mappings.count == 1 && mappings.items[0].size == 1 && mappings.items[0].host_id == own_id;
    string_list lines = {0};

    if (geteuid() != 0 && !only_own)
        return run_map_helper(&arena, kind == 'u' ? "newuidmap" : "newgidmap", pid, mappings, err);
    if (geteuid() != 0 && kind == 'g' &&
        !file_set(AT_FDCWD, arena_format(&arena, "/proc/%d/setgroups", pid), "deny", err))
        return false;
    FOR_EACH (mapping, mappings)
        LIST_PUSH(&arena, lines,
                  arena_format(&arena, "%u %u %u", mapping->container_id, mapping->host_id, mapping->size));
    return file_set(AT_FDCWD, arena_format(&arena, "/proc/%d/%cid_map", pid, kind),
                    strings_join(&arena, lines, "\n"), err);
}

/* A namespace's ID maps can be reached only through /proc/PID of a process inside it. The holder is a child
 * that stays in the namespace until its parent closes `socket`. */
struct namespace_holder {
    pid_t pid;
    int socket;
};

static void holder_stop(struct namespace_holder *holder)
{
    fd_close(&holder->socket);
    if (holder->pid > 0)
        (void)TEMP_FAILURE_RETRY(waitpid(holder->pid, NULL, __WALL));
}

#define OWNED_HOLDER CLEANUP(holder_stop) struct namespace_holder

/* A namespace belongs to the effective user that makes it. The capabilities are kept, since a host may allow
 * only the privileged to make one. */
static bool enter_new(uid_t owner)
{
    return (owner == geteuid() ||
            (prctl(PR_SET_SECUREBITS, SECBIT_NO_SETUID_FIXUP, 0, 0, 0) == 0 && seteuid(owner) == 0)) &&
           unshare(CLONE_NEWUSER) == 0;
}

static _Noreturn void hold_namespace(int existing, uid_t owner, int parent)
{
    int result = (existing >= 0 ? setns(existing, CLONE_NEWUSER) == 0 : enter_new(owner)) ? 0 : errno;

    /* The /proc files of a non-dumpable process belong to root, so a rootless parent could not write the
     * maps. */
    if (existing < 0)
        prctl(PR_SET_DUMPABLE, 1, 0, 0, 0);
    _exit(!fd_write_all(parent, &result, sizeof result) || read(parent, &result, 1) < 0);
}

/* `existing` is -1 for a new namespace, which `owner` gets. */
static bool holder_start(struct namespace_holder *holder, int existing, uid_t owner, struct error *err)
{
    int ends[2] = {-1, -1};
    int result = ECHILD;

    holder->pid = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0 ? -1 : fork();
    holder->socket = ends[0];
    if (holder->pid == 0) {
        fd_close(&holder->socket);
        hold_namespace(existing, owner, ends[1]);
    }
    fd_close(&ends[1]);
    if (holder->pid > 0 && TEMP_FAILURE_RETRY(read(holder->socket, &result, sizeof result)) >= 0)
        errno = result;
    return errno == 0 || fail_errno(err, "%s a user namespace", existing >= 0 ? "join" : "create");
}

static int exit_at_once(void *nothing)
{
    (void)nothing;
    return 0;
}

/* The host's root can use a cheaper holder: a vfork-style child that exits at once. Its /proc files last
 * until it is reaped, but only the host's root may open them. */
static bool holder_start_in_new(struct namespace_holder *holder, uid_t owner, struct error *err)
{
    if (owner != 0 || !in_hosts_user_namespace())
        return holder_start(holder, -1, owner, err);
    holder->pid = process_run_child(exit_at_once, NULL, CLONE_NEWUSER);
    return holder->pid > 0 || fail_errno(err, "create a user namespace");
}

int user_namespace_create_for(uint32_t owner, id_mapping_list uids, id_mapping_list gids, struct error *err)
{
    OWNED_ARENA arena = {0};
    OWNED_HOLDER holder = {.socket = -1};

    if (!holder_start_in_new(&holder, owner, err) || !write_map(holder.pid, 'u', uids, err) ||
        !write_map(holder.pid, 'g', gids, err))
        return -1;
    return namespace_open(arena_format(&arena, "/proc/%d/ns/user", holder.pid), NS_USER, err);
}

int user_namespace_create(id_mapping_list uids, id_mapping_list gids, struct error *err)
{
    return user_namespace_create_for(geteuid(), uids, gids, err);
}

static bool read_map(struct arena *arena, pid_t pid, char kind, id_mapping_list *mappings, struct error *err)
{
    struct bytes text;
    uint64_t numbers[3];
    size_t count = 0;

    if (!file_read(arena, AT_FDCWD, arena_format(arena, "/proc/%d/%cid_map", pid, kind), 1 << 20, &text, err))
        return false;
    *mappings = (id_mapping_list){0};
    for (const char *word; (word = strsep(&text.data, " \n"));)
        if (number_parse_u64(word, &numbers[count % 3]) && ++count % 3 == 0)
            LIST_PUSH(arena, *mappings,
                      (struct id_mapping){(uint32_t)numbers[0], (uint32_t)numbers[1], (uint32_t)numbers[2]});
    return true;
}

int user_namespace_create_mirror(struct error *err)
{
    OWNED_ARENA arena = {0};
    id_mapping_list uids;
    id_mapping_list gids;

    if (!read_map(&arena, getpid(), 'u', &uids, err) || !read_map(&arena, getpid(), 'g', &gids, err))
        return -1;
    FOR_EACH (mapping, uids)
        mapping->host_id = mapping->container_id;
    FOR_EACH (mapping, gids)
        mapping->host_id = mapping->container_id;
    return user_namespace_create(uids, gids, err);
}

bool user_namespace_read_maps(struct arena *arena, int fd, id_mapping_list *uids, id_mapping_list *gids,
                              struct error *err)
{
    OWNED_HOLDER holder = {.socket = -1};

    return holder_start(&holder, fd, 0, err) && read_map(arena, holder.pid, 'u', uids, err) &&
           read_map(arena, holder.pid, 'g', gids, err);
}

/* Range N is held by a lock on byte N of the file. The file's content is the range to try first, so that a
 * range that was just freed is not reused at once. */
static bool lock_free_range(int fd, uint32_t *slot)
{
    uint32_t next = 0;

    if (pread(fd, &next, sizeof next, 0) < 0)
        return false;
    for (uint32_t tried = 0; tried < RANGES; tried++) {
        *slot = (next + tried) % RANGES;
        if (fcntl(fd, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK, .l_start = *slot, .l_len = 1}) == 0)
            return pwrite(fd, &(uint32_t){*slot + 1}, sizeof next, 0) == sizeof next;
    }
    errno = EUSERS;
    return false;
}

int id_range_claim(struct id_mapping *range, struct error *err)
{
    OWNED_FD fd = open(RANGES_FILE, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    uint32_t slot = 0;

    if (fd < 0 || !fd_lock(fd, LOCK_EX) || !lock_free_range(fd, &slot) || !fd_lock(fd, LOCK_UN))
        return fail_fd_errno(err, "claim a range of IDs in " RANGES_FILE);
    *range = (struct id_mapping){.host_id = FIRST_UNIQUE_ID + slot * RANGE_SIZE, .size = RANGE_SIZE};
    return fd_take(&fd);
}
