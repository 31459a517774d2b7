#include "libcontainer-c/admission/grants.h"

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "libcontainer-c/linux/rootfs.h"

#include <fcntl.h>
#include <string.h>

enum { LEAST_SECRET_BYTES = 4, MOST_INPUT_DEPTH = 64 };

/* A file usually ends in a newline that is no part of the secret. */
static bool read_secret(struct arena *arena, const struct secret *secret, struct granted_secret *granted,
                        struct error *err)
{
    *granted = (struct granted_secret){
        .name = secret->name, .as = secret->as, .stand_in = arena_format(arena, "[secret %s]", secret->name)};
    if (!file_read(arena, AT_FDCWD, secret->file, MOST_SECRET_BYTES, &granted->content, err))
        return false;
    granted->value = granted->content;
    while (granted->value.length > 0 && granted->value.data[granted->value.length - 1] &&
           strchr("\r\n", granted->value.data[granted->value.length - 1]))
        granted->value.length--;
    if (granted->value.length < LEAST_SECRET_BYTES)
        return fail(err, "%s holds fewer than %d bytes, which could not be told from ordinary output",
                    secret->file, LEAST_SECRET_BYTES);
    return secret->as != SECRET_AS_ENV || !memchr(granted->value.data, '\0', granted->value.length) ||
           fail(err, "%s holds a NUL, which no variable can", secret->file);
}

bool secrets_read(struct arena *arena, const struct profile *profile, struct plan *plan, struct error *err)
{
    if (!plan->enforced || plan->idle)
        return true;
    FOR_EACH (secret, profile->secrets) {
        struct granted_secret granted;

        if (!read_secret(arena, secret, &granted, err))
            return fail_within(err, "secrets.%s", secret->name);
        LIST_PUSH(arena, plan->secrets, granted);
    }
    return true;
}

void plan_supply(struct arena *arena, struct plan *plan, const char *place, struct supplied_files files)
{
    struct supplied_files *kept = arena_alloc(arena, 1, sizeof files);
    struct mount mount = {
        .destination = place, .type = "tmpfs", .source = path_leaf(place), .supplied = kept};

    if (files.count == 0)
        return;
    *kept = files;
    mount_options_add(arena, &mount.options, "ro,nosuid,nodev,mode=755,size=0,nr_inodes=0");
    LIST_PUSH(arena, plan->config.mounts, mount);
}

void secrets_supply(struct arena *arena, struct plan *plan)
{
    struct supplied_files files = {0};

    FOR_EACH (secret, plan->secrets)
        if (secret->as == SECRET_AS_FILE)
            LIST_PUSH(
                arena, files,
                (struct supplied_file){.path = secret->name, .mode = S_IFREG, .content = secret->content});
    plan_supply(arena, plan, "/run/secrets", files);
}

struct survey {
    struct arena *arena;
    const struct profile *profile;
    struct inputs *inputs;
    int source; /* the input that is being walked */
    const char *name;
};

static bool add_file(const struct survey *survey, const char *path, const char *beneath, unsigned mode,
                     struct error *err)
{
    OWNED_FD fd = beneath ? rootfs_read_regular(survey->source, beneath, err)
                          : open(fd_link(survey->source).path, O_RDONLY | O_CLOEXEC);
    struct hashed_file hashed = {.path = arena_format(survey->arena, INPUT_PLACE "/%s", path)};
    struct digest hash;

    if (fd < 0 || !digest_copy(fd, -1, &hashed.bytes, &hash))
        return fail_errno(err, "read %s", path);
    hashed.sha256 = arena_strdup(survey->arena, hash.hex);
    LIST_PUSH(survey->arena, survey->inputs->hashes, hashed);
    LIST_PUSH(survey->arena, survey->inputs->files,
              (struct supplied_file){.path = path,
                                     .mode = mode,
                                     .source = survey->source,
                                     .beneath = beneath,
                                     .sha256 = hashed.sha256});
    return true;
}

static void leave_out(const struct survey *survey, const char *path, const char *key, const char *detail)
{
    LIST_PUSH(survey->arena, survey->inputs->decisions,
              (struct decision){"removed", arena_format(survey->arena, "input %.256s", path), key, detail});
}

/* `beneath` is "." for the input itself. A link in a folder could lead anywhere, so none is followed. */
static bool add_folder(const struct survey *survey, const char *path, const char *beneath, unsigned depth,
                       struct error *err)
{
    string_list names = {0};

    LIST_PUSH(survey->arena, survey->inputs->files, (struct supplied_file){.path = path, .mode = S_IFDIR});
    if (depth > MOST_INPUT_DEPTH)
        return fail(err, "folders are nested more than %d deep", MOST_INPUT_DEPTH);
    if (!folder_list(survey->arena, survey->source, beneath, LIST_ALL, &names, err))
        return false;
    FOR_EACH (name, names) {
        const char *inner = path_resolve(survey->arena, beneath, *name);
        const char *inner_path = path_resolve(survey->arena, path, *name);
        struct stat status;

        if (fstatat(survey->source, inner, &status, AT_SYMLINK_NOFOLLOW) < 0)
            return fail_errno(err, "stat %s", inner_path);
        if (is_private_name(survey->profile, inner_path))
            leave_out(survey, inner_path, "mounts.mask", "a masked name or a credential store");
        else if (!S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode))
            leave_out(survey, inner_path, "enforce", "not a regular file");
        else if (!(S_ISDIR(status.st_mode) ? add_folder(survey, inner_path, inner, depth + 1, err)
                                           : add_file(survey, inner_path, inner, status.st_mode, err)))
            return false;
    }
    return true;
}

bool inputs_add(struct arena *arena, const struct profile *profile, const char *path, struct inputs *inputs,
                struct error *err)
{
    struct survey survey = {arena, profile, inputs, open(path, O_PATH | O_CLOEXEC),
                            path_leaf(path_clean(arena, path))};
    struct stat status;

    if (survey.source < 0 || fstat(survey.source, &status) < 0)
        return fail_errno(err, "input %s", path);
    LIST_PUSH(arena, inputs->sources, survey.source);

    /* "." and ".." have no name of their own. */
    const char *real = *survey.name ? NULL : fd_path(arena, survey.source);
    survey.name = real ? path_leaf(real) : survey.name;
    if (!*survey.name || (!S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode)))
        return fail(err, "input %s is not a regular file, or a folder with a name", path);
    FOR_EACH (file, inputs->files)
        if (text_equal(file->path, survey.name))
            return fail(err, "two inputs are named %s", survey.name);
    return (S_ISDIR(status.st_mode) ? add_folder(&survey, survey.name, ".", 0, err)
                                    : add_file(&survey, survey.name, NULL, status.st_mode, err)) ||
           fail_within(err, "input %s", path);
}
