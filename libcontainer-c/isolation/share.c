/* Covers the files in /proc and /sys that tell the machine's size, and sets the CPU affinity to match. */
#include "libcontainer-c/isolation/share.h"

#include "base/fd.h"
#include "libcontainer-c/linux/mount.h"
#include "libcontainer-c/linux/scheduling.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/param.h>
#include <sys/sysinfo.h>
#include <time.h>
#include <unistd.h>

/* A program may pin its threads to the CPUs that it is shown, so sandboxes are shown the host's CPUs in turn.
 * The order is that in which their ranges of IDs were handed out. Inside gVisor the CPUs are not real ones.
 */
cpu_list share_cpus(struct arena *arena, const struct setup *setup, const struct bit_set *allowed)
{
    const id_mapping_list ids = setup->launch->ids.uids;
    const uint32_t turn = setup->plan->unique_ids ? ids.items[0].host_id / ids.items[0].size
                          : setup->rootless       ? (uint32_t)setup->state.pid
                                                  : 0;

    return share_choose_cpus(arena, allowed, setup->share.cpus, turn);
}

bool share_set_affinity(const struct setup *setup, struct error *err)
{
    struct bit_set allowed;

    if (setup->share.cpus == 0)
        return true;
    if (!affinity_get(&allowed, err))
        return false;

    const char *line = share_online(setup->arena, share_cpus(setup->arena, setup, &allowed));
    return affinity_set(arena_strndup(setup->arena, line, strcspn(line, "\n")), err);
}

/* The file is read only once, and only its start, because the kernel takes long to describe every CPU of a
 * large host. */
static const char *read_cpu_model(struct arena *arena, struct error *err)
{
    enum { MODEL_BYTES = 4000 };
    OWNED_FD file = open("/proc/cpuinfo", O_RDONLY | O_CLOEXEC);
    char *model = arena_alloc(arena, MODEL_BYTES + 1, 1);

    return (file >= 0 && read(file, model, MODEL_BYTES) >= 0) || fail_errno(err, "read /proc/cpuinfo") ? model
                                                                                                       : NULL;
}

static int64_t boot_time(void)
{
    struct timespec now = {0};
    struct timespec up = {0};

    clock_gettime(CLOCK_REALTIME, &now);
    clock_gettime(CLOCK_BOOTTIME, &up);
    return now.tv_sec - up.tv_sec - (now.tv_nsec < up.tv_nsec);
}

bool share_files(const struct setup *setup, pair_list *files, struct error *err)
{
    struct arena *arena = setup->arena;
    struct sysinfo host;
    struct bit_set allowed;

    *files = (pair_list){0};
    if (setup->share.memory > 0) {
        if (sysinfo(&host) < 0)
            return fail_errno(err, "ask for the size of the host's memory");

        const uint64_t memory = MIN(setup->share.memory, (uint64_t)host.totalram * host.mem_unit);
        LIST_PUSH(arena, *files, (struct pair){"/proc/meminfo", share_meminfo(arena, memory)});
    }
    if (setup->share.cpus == 0)
        return true;

    const char *model = read_cpu_model(arena, err);
    if (!model || !affinity_get(&allowed, err))
        return false;

    const cpu_list cpus = share_cpus(setup->arena, setup, &allowed);
    LIST_PUSH(arena, *files, (struct pair){"/proc/cpuinfo", share_cpuinfo(arena, cpus, model)});
    LIST_PUSH(arena, *files, (struct pair){"/proc/stat", share_stat(arena, cpus, boot_time())});
    LIST_PUSH(arena, *files, (struct pair){"/sys/devices/system/cpu/online", share_online(arena, cpus)});
    return true;
}

/* The cover is created as a file in the sandbox's own /dev, and unlinked from there once it is mounted. */
static bool cover(int root, int dev, const struct pair *file, struct error *err)
{
    OWNED_FD target = rootfs_open(root, file->key, err);

    if (target < 0)
        return err->code == ENOENT;

    OWNED_FD content = openat(dev, "share", O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    if (content < 0 || !fd_write_all(content, file->value, strlen(file->value)))
        return fail_errno(err, "write to /dev");

    OWNED_FD tree = tree_clone(content, false, err);
    return tree >= 0 && tree_attach(tree, target, err) &&
           (unlinkat(dev, "share", 0) == 0 || fail_errno(err, "tidy /dev"));
}

bool share_cover_files(const struct setup *setup, struct error *err)
{
    pair_list files;

    if (!share_files(setup, &files, err))
        return false;
    if (files.count == 0)
        return true;

    OWNED_FD dev = rootfs_open(setup->root, "/dev", err);
    FOR_EACH (file, files)
        if (dev < 0 || !cover(setup->root, dev, file, err))
            return fail_within(err, "show the sandbox's share in %s", file->key);
    return true;
}

bool share_change(struct setup *setup, struct share share, struct error *err)
{
    pair_list files;

    if (share.cpus == setup->share.cpus && share.memory == setup->share.memory)
        return true;
    setup->share = share;
    if (!share_files(setup, &files, err))
        return false;
    FOR_EACH (file, files) {
        OWNED_FD fd = open(file->key, O_WRONLY | O_TRUNC | O_CLOEXEC);

        if (fd < 0 ? errno != ENOENT : !fd_write_all(fd, file->value, strlen(file->value)))
            return fail_errno(err, "show the sandbox's share in %s", file->key);
    }
    return true;
}
