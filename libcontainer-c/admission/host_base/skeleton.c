/* The generated part of the host base: the directories of an ordinary Linux machine, and users and a host
 * name that reveal nothing of the host's. */
#include "libcontainer-c/admission/host_base/snapshot.h"

#include "base/fd.h"
#include "base/parts.h"
#include "base/path.h"
#include "libcontainer-c/linux/rootfs.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

/* The first few are mount points, which every run would otherwise make in its overlay. */
static const char *const directories[] = {
    "dev", "proc", "sys",      "usr",       "home",    "media",   "mnt",       "opt",
    "run", "srv",  "run/lock", "var/cache", "var/lib", "var/log", "var/local", "var/opt",
};

static const struct pair links[] = {
    {"etc/mtab", "../proc/self/mounts"},
    {"var/lock", "../run/lock"},
    {"var/run", "../run"},
};

/* Each of these becomes a link to the directory of the same name in /usr, if the host has that. */
static const char *const merged_into_usr[] = {"bin", "sbin", "lib", "lib32", "lib64", "libx32"};

static const struct pair files[] = {
    /* A mounted repository keeps its owner, who is not the workload, and git would refuse it for that. */
    {"etc/gitconfig", "[safe]\n\tdirectory = *\n"},
    {"etc/group", "root:x:0:\ndaemon:x:1:\nbin:x:2:\ntty:x:5:\nusers:x:100:\nnogroup:x:65534:\n"},
    {"etc/hostname", OWN_HOSTNAME_FILE},
    {"etc/hosts", OWN_HOSTS_FILE},
    {"etc/nsswitch.conf", "passwd: files\ngroup: files\nshadow: files\nhosts: files dns\n"},
    {"etc/passwd", "root:*:0:0:root:/root:/bin/sh\ndaemon:*:1:1:daemon:/:/bin/false\n"
                   "bin:*:2:2:bin:/:/bin/false\nnobody:*:65534:65534:nobody:/:/bin/false\n"},
};

bool snapshot_add_skeleton(struct snapshot *snapshot, struct error *err)
{
    FOR_EACH_IN_ARRAY (path, directories) {
        OWNED_FD made = rootfs_make(snapshot->root, *path, NODE_DIRECTORY, err);

        if (made < 0)
            return false;
    }
    FOR_EACH_IN_ARRAY (link, links)
        if (!snapshot_put_link(snapshot, link->key, link->value, err))
            return false;
    FOR_EACH_IN_ARRAY (name, merged_into_usr) {
        const char *target = path_resolve(snapshot->arena, "/usr", *name);

        if ((access(target, F_OK) == 0 || errno != ENOENT) &&
            !snapshot_put_link(snapshot, *name, target + 1, err))
            return false;
    }
    FOR_EACH_IN_ARRAY (file, files)
        if (!snapshot_put_file(snapshot, file->key, part_of_text(file->value), 0644, err))
            return false;
    return true;
}
