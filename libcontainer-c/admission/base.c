/* The base that needs no image: a small generated tree, with the host's /usr and a few of its public
 * files bound in read-only. */
#include "libcontainer-c/admission/once.h"

#include "base/fd.h"
#include "base/path.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

/* Debian's matplotlib does not start without its file. */
static const char *const hosts_files[] = {
    "/usr",           "/etc/alternatives", "/etc/fonts",     "/etc/ld.so.cache",
    "/etc/localtime", "/etc/matplotlibrc", "/etc/ssl/certs",
};

/* The last is the mark of a tree that is complete. */
static const struct pair generated[] = {
    {"etc/group", "root:x:0:\ntty:x:5:\nnogroup:x:65534:\n"},
    {"etc/hosts", "127.0.0.1 localhost runcage\n::1 localhost\n"},
    {"etc/nsswitch.conf", "passwd: files\ngroup: files\nhosts: files dns\n"},
    {"etc/passwd", "root:x:0:0:root:/root:/bin/sh\nnobody:x:65534:65534:nobody:/:/bin/false\n"},
};

static bool generate(struct arena *arena, const char *base, struct error *err)
{
    static const char *const links[] = {"bin", "sbin", "lib", "lib64"};
    /* Most are mount points, which every run would otherwise make in its overlay. */
    static const char *const folders[] = {"dev", "etc/alternatives", "etc/ssl/certs", "proc", "sys", "usr"};

    FOR_EACH_IN_ARRAY (folder, folders)
        if (!folder_make(path_resolve(arena, base, *folder), 0755, err))
            return false;
    FOR_EACH_IN_ARRAY (link, links)
        if (symlink(arena_format(arena, "usr/%s", *link), path_resolve(arena, base, *link)) < 0 &&
            errno != EEXIST)
            return fail_errno(err, "create %s/%s", base, *link);
    FOR_EACH_IN_ARRAY (file, generated)
        if (!file_replace(AT_FDCWD, path_resolve(arena, base, file->key), file->value, strlen(file->value),
                          0644, err))
            return false;
    return true;
}

/* It is the lower layer of every run's overlay, so it is made once and never written again. */
const char *base_prepare(struct arena *arena, struct error *err)
{
    const char *base = runtime_base(arena);

    if (access(path_resolve(arena, base, generated[COUNT_OF(generated) - 1].key), F_OK) == 0)
        return base;

    const mode_t callers_mask = umask(022);
    const bool made = generate(arena, base, err);
    umask(callers_mask);
    return made ? base : NULL;
}

bool base_bind_hosts_files(struct admission *admission, struct error *err)
{
    FOR_EACH_IN_ARRAY (path, hosts_files) {
        struct mount bind = {.destination = *path,
                             .type = "bind",
                             .source = *path,
                             .fact = admission->handles.sources.count,
                             .sockets_shut = true,
                             .steady = true};
        const int source = open(*path, O_PATH | O_CLOEXEC);

        if (source < 0 && (errno != ENOENT || path == hosts_files))
            return fail_errno(err, "open the host's %s", *path);
        if (source < 0)
            continue;
        mount_options_add(admission->arena, &bind.options, "rbind,rro,rnosuid,rnodev");
        LIST_PUSH(admission->arena, admission->handles.sources, source);
        LIST_PUSH(admission->arena, admission->verdict.plan.config.mounts, bind);
    }
    return true;
}
