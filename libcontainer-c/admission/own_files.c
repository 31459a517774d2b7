/* Lists runcage's own files and the host's credential stores, and recognises them by inode. */
#include "libcontainer-c/admission/own_files.h"

#include "base/fd.h"
#include "libcontainer-c/audit/index_file.h"
#include "libcontainer-c/audit/rotation.h"

#include <errno.h>

string_list runtimes_own_paths(const struct admission *admission)
{
    struct arena *arena = admission->arena;
    const struct audit_settings log = runtime_audit_settings(arena, &admission->policy);
    string_list paths = {0};

    LIST_PUSH(arena, paths, admission->root);
    LIST_PUSH(arena, paths, runtime_cache(arena));
    LIST_PUSH(arena, paths, log.path);
    LIST_PUSH(arena, paths, log.head);
    LIST_PUSH(arena, paths, index_directory_path(arena, log.path));
    /* Root's images are beneath one of the well-known paths. */
    if (runtime_is_rootless() && runtime_images(arena))
        LIST_PUSH(arena, paths, runtime_images(arena));
    FOR_EACH (profile, admission->policy.profiles) {
        if (profile->artifacts.dir)
            LIST_PUSH(arena, paths, profile->artifacts.dir);
        FOR_EACH (secret, profile->secrets)
            LIST_PUSH(arena, paths, secret->file);
    }
    if (admission->policy.path)
        LIST_PUSH(arena, paths, admission->policy.path);
    return paths;
}

static void add(struct arena *arena, guarded_files *files, const char *path, enum guarded_kind kind)
{
    struct guarded_file file = {.kind = kind};

    file.unknown = stat(path, &file.status) < 0;
    if (!file.unknown || errno_is_trouble(errno))
        LIST_PUSH(arena, *files, file);
}

guarded_files guarded_files_find(const struct admission *admission)
{
    struct arena *arena = admission->arena;
    const string_list own = runtimes_own_paths(admission);
    guarded_files files = {0};
    rotated_files older_logs;
    struct error err;

    FOR_EACH (path, own)
        add(arena, &files, *path, GUARD_RUNTIME);

    /* Lack of permission to list the log's directory is not trouble: the caller could not pass that directory
     * as an input either. */
    if (!rotation_list(arena, runtime_audit_log(arena, &admission->policy), &older_logs, &err) &&
        errno_is_trouble(err.code))
        LIST_PUSH(arena, files, (struct guarded_file){.unknown = true});
    FOR_EACH (log, older_logs)
        add(arena, &files, log->path, GUARD_RUNTIME);
    for (const struct guarded_path *known = well_known_paths; known->path; known++)
        if (known->kind == GUARD_RUNTIME || known->kind == GUARD_CREDENTIALS)
            add(arena, &files, known->path, known->kind);
    return files;
}

const char *guarded_files_describe(guarded_files files, const struct stat *status)
{
    FOR_EACH (file, files) {
        if (file->unknown)
            return "perhaps a guarded file that could not be examined";
        if (same_file(&file->status, status))
            return file->kind == GUARD_RUNTIME ? "one of runcage's own files" : "a credential store";
    }
    return NULL;
}
