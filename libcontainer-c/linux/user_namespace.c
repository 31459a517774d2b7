#include "libcontainer-c/linux/user_namespace.h"

#include "base/fd.h"
#include "libcontainer-c/linux/namespace.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <spawn.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define RANGES_FILE "/run/runcage-ids"

/* Above the IDs that systemd and useradd hand out, and below those that programs take for negative. */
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

/* Only these setuid programs may give a user the further IDs that /etc/subuid grants. */
static bool ask_helper(struct arena *arena, const char *helper, pid_t pid, id_mapping_list mappings,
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
        return ask_helper(&arena, kind == 'u' ? "newuidmap" : "newgidmap", pid, mappings, err);
    if (geteuid() != 0 && kind == 'g' &&
        !file_set(AT_FDCWD, arena_format(&arena, "/proc/%d/setgroups", pid), "deny", err))
        return false;
    FOR_EACH (mapping, mappings)
        LIST_PUSH(&arena, lines,
                  arena_format(&arena, "%u %u %u", mapping->container_id, mapping->host_id, mapping->size));
    return file_set(AT_FDCWD, arena_format(&arena, "/proc/%d/%cid_map", pid, kind),
                    strings_join(&arena, lines, "\n"), err);
}

/* Maps are written through a process, so one waits in the namespace until its parent hangs up. */
static _Noreturn void occupy_new_namespace(int parent)
{
    const bool privileged = geteuid() == 0;
    int result = unshare(CLONE_NEWUSER) == 0 ? 0 : errno;

    /* Its files in /proc would otherwise be root's. */
    if (!privileged)
        prctl(PR_SET_DUMPABLE, 1, 0, 0, 0);
    _exit(!fd_write_all(parent, &result, sizeof result) || read(parent, &result, 1) < 0);
}

static int map_and_open(pid_t pid, int occupant, id_mapping_list uids, id_mapping_list gids,
                        struct error *err)
{
    OWNED_ARENA arena = {0};
    int result = ECHILD;

    if (TEMP_FAILURE_RETRY(read(occupant, &result, sizeof result)) < 0 || result != 0) {
        errno = result;
        fail_errno(err, "create a user namespace");
        return -1;
    }
    if (!write_map(pid, 'u', uids, err) || !write_map(pid, 'g', gids, err))
        return -1;
    return namespace_open(arena_format(&arena, "/proc/%d/ns/user", pid), NS_USER, err);
}

int user_namespace_create(id_mapping_list uids, id_mapping_list gids, struct error *err)
{
    int ends[2] = {-1, -1};
    const pid_t pid = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0 ? -1 : fork();

    if (pid == 0) {
        fd_close(&ends[0]);
        occupy_new_namespace(ends[1]);
    }
    fd_close(&ends[1]);
    if (pid < 0)
        fail_errno(err, "start a process for the user namespace");

    const int fd = pid < 0 ? -1 : map_and_open(pid, ends[0], uids, gids, err);
    fd_close(&ends[0]);
    if (pid > 0)
        (void)TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0));
    return fd;
}

/* A range is held by a lock on its byte of the file. The file's content is where to look next. */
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

    if (fd < 0 || !fd_lock(fd, LOCK_EX) || !lock_free_range(fd, &slot) || !fd_lock(fd, LOCK_UN)) {
        fail_errno(err, "claim a range of IDs in " RANGES_FILE);
        return -1;
    }
    *range = (struct id_mapping){.host_id = FIRST_UNIQUE_ID + slot * RANGE_SIZE, .size = RANGE_SIZE};
    return fd_take(&fd);
}
