/* The directories that artifacts go to: opened before anything runs, and cleared of old ones by `gc`. */
#include "libcontainer-c/sandbox/artifact_directories.h"

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "libcontainer-c/linux/mount.h"
#include "libcontainer-c/sandbox/internal.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <time.h>
#include <unistd.h>

static uint32_t callers_id(const char *variable, uint32_t own)
{
    const char *text = geteuid() == 0 ? getenv(variable) : NULL;
    uint64_t id = 0;

    return text && number_parse_u64(text, &id) && id < UINT32_MAX ? (uint32_t)id : own;
}

uid_t callers_uid(void)
{
    return callers_id("SUDO_UID", geteuid());
}

static gid_t callers_gid(void)
{
    return callers_id("SUDO_GID", getegid());
}

/* Every directory that has to be made on the way gets the request's owner. Failure is -1, with errno set. */
static int open_or_make(const char *path, unsigned mode, const struct artifact_request *request)
{
    OWNED_ARENA arena = {0};
    OWNED_FD directory = open(path[0] == '/' ? "/" : ".", O_PATH | O_CLOEXEC);
    char *rest = NULL;

    for (const char *name = strtok_r(arena_strdup(&arena, path), "/", &rest); name && directory >= 0;
         name = strtok_r(NULL, "/", &rest)) {
        OWNED_FD parent = fd_take(&directory);
        const bool made = mkdirat(parent, name, rest[strspn(rest, "/")] ? 0755 : mode) == 0;

        if (made || errno == EEXIST)
            directory = openat(parent, name, O_PATH | O_DIRECTORY | O_CLOEXEC | (made ? O_NOFOLLOW : 0));
        if (made && directory >= 0 &&
            fchownat(directory, "", request->owner, request->group, AT_EMPTY_PATH) < 0)
            return -1;
    }
    return fd_take(&directory);
}

static bool open_destination(const char *path, unsigned mode, struct artifact_request *request,
                             struct error *err)
{
    request->directory = open_or_make(path, mode, request);
    return (request->directory >= 0 && faccessat(request->directory, ".", W_OK | X_OK, AT_EACCESS) == 0) ||
           fail_errno(err, "artifact directory %s cannot be written", path);
}

bool artifacts_prepare_directory(const char *path, struct error *err)
{
    struct artifact_request request = {.owner = callers_uid(), .group = callers_gid()};
    const bool is_open = open_destination(path, 0755, &request, err);

    fd_close(&request.directory);
    return is_open;
}

bool artifacts_copy(struct arena *arena, int from, const char *path, const char *execution,
                    struct outcome *copied, struct error *err)
{
    struct artifact_request request = {.execution = execution,
                                       .destination = INTO_SUBDIRECTORY,
                                       .owner = callers_uid(),
                                       .group = callers_gid(),
                                       .max_bytes = NO_LIMIT,
                                       .max_files = NO_LIMIT};
    const bool is_open = open_destination(path, 0755, &request, err);

    *copied = (struct outcome){0};
    if (is_open)
        artifacts_hand_over(arena, from, &request, copied);
    fd_close(&request.directory);
    return is_open;
}

bool artifact_directory_open(struct process *init, struct error *err)
{
    const struct artifact_settings *settings = &init->sandbox->profile->artifacts;
    const struct once_options *once = init->sandbox->options->once;
    const bool callers_own = once && once->artifacts;
    const char *path = callers_own ? once->artifacts : settings->dir;
    struct artifact_request *request = &init->warden.artifacts;

    if (!strings_contain(init->sandbox->plan->scratch_places, OUTPUT_PLACE))
        return true;
    *request = (struct artifact_request){
        .execution = init->provenance->execution,
        .destination = callers_own ? INTO_DIRECTORY : INTO_SUBDIRECTORY,
        .owner = callers_own ? callers_uid() : geteuid(),
        .group = callers_own ? callers_gid() : getegid(),
        .max_bytes = settings->max_bytes,
        .max_files = settings->max_files,
        .secrets = init->sandbox->plan->secrets,
    };

    /* This tmpfs is attached nowhere, so it vanishes with its descriptor, however the warden ends. */
    if (once && once->pooled) {
        request->destination = INTO_RESPONSE;
        request->directory =
            tree_create("tmpfs", "artifacts", (string_list){(const char *[]){"size=0"}, 1, 0}, err);
        return request->directory >= 0;
    }
    return open_destination(path, callers_own ? 0755 : 0700, request, err);
}

static bool remove_tree(int parent, const char *name, struct error *err)
{
    OWNED_ARENA arena = {0};
    OWNED_FD directory = openat(parent, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    string_list names = {0};

    if (directory >= 0 && !directory_list(&arena, directory, ".", LIST_ALL, &names, err))
        return false;
    FOR_EACH (inner, names)
        if (!remove_tree(directory, *inner, err))
            return false;
    return unlinkat(parent, name, directory >= 0 ? AT_REMOVEDIR : 0) == 0 || errno == ENOENT ||
           fail_errno(err, "remove %s", name);
}

/* Where profiles share a directory, the longest of their times holds. */
static uint64_t keep_for(const struct policy *policy, const char *directory)
{
    uint64_t longest = 0;

    FOR_EACH (profile, policy->profiles)
        if (text_equal(profile->artifacts.dir, directory))
            longest = MAX(longest, profile->artifacts.keep_ms);
    return longest;
}

/* Only what is named like an execution is runcage's to remove. */
static bool clear_directory(struct arena *arena, const char *directory, uint64_t keep_ms,
                            string_list *removed, struct error *err)
{
    string_list names = {0};

    if (!directory_list(arena, AT_FDCWD, directory, LIST_DIRECTORIES, &names, err))
        return err->code == ENOENT;
    FOR_EACH (name, names) {
        const char *path = path_resolve(arena, directory, *name);
        struct stat status;

        if (strlen(*name) != EXECUTION_ID_DIGITS || (*name)[strspn(*name, "0123456789abcdef")] ||
            lstat(path, &status) < 0 || (uint64_t)MAX(time(NULL) - status.st_mtime, 0) * 1000 <= keep_ms)
            continue;
        if (!remove_tree(AT_FDCWD, path, err))
            return false;
        LIST_PUSH(arena, *removed, path);
    }
    return true;
}

bool artifacts_collect_garbage(struct arena *arena, const struct policy *policy, string_list *removed,
                               struct error *err)
{
    FOR_EACH (profile, policy->profiles)
        if (profile->artifacts.dir &&
            !clear_directory(arena, profile->artifacts.dir, keep_for(policy, profile->artifacts.dir), removed,
                             err))
            return false;
    return true;
}
