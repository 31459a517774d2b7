#include "libcontainer-c/admission/inputs.h"

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "libcontainer-c/admission/own_files.h"
#include "libcontainer-c/linux/rootfs.h"

#include <fcntl.h>
#include <inttypes.h>

enum { MOST_INPUT_DEPTH = 64, MIB = 1 << 20 };

struct survey {
    struct arena *arena;
    const struct profile *profile;
    guarded_files guarded;
    struct inputs *inputs;
    uint64_t bytes;

    /* The input that is being walked. */
    int source;
    const char *real_path;
};

static void add_bytes(uint64_t *total, uint64_t more)
{
    if (__builtin_add_overflow(*total, more, total))
        *total = UINT64_MAX;
}

/* The copies are in the host's memory and outside the cgroup, so these two limits are all that bounds them.
 */
static bool check_size(const struct survey *survey, uint64_t bytes, struct error *err)
{
    const uint64_t most = survey->profile->limits[LIMIT_SCRATCH];

    return bytes <= most ||
           fail(err,
                "the inputs come to %" PRIu64 " bytes, more than limits.scratch of %s (to allow it: --limit "
                "scratch=%" PRIu64 "MiB)",
                bytes, limit_format(LIMIT_SCRATCH, most).text, (bytes - 1) / MIB + 1);
}

static bool check_count(const struct survey *survey, struct error *err)
{
    const uint64_t most = survey->profile->limits[LIMIT_SCRATCH_FILES];

    return survey->inputs->files.count <= most ||
           fail(err,
                "the inputs have more files and folders than limits.scratchFiles of %" PRIu64
                " (to allow it: --limit scratchFiles=N)",
                most);
}

/* Says whether it did. A link in a folder could lead anywhere, so none is followed. */
static bool leave_out_if_due(const struct survey *survey, const char *path, const char *beneath,
                             const struct stat *status)
{
    OWNED_ARENA arena = {0};
    const char *real_path = path_clean(&arena, path_resolve(&arena, survey->real_path, beneath));
    const bool masked = is_private_name(survey->profile, real_path);
    const char *why = masked ? "a masked name or a credential store"
                      : !S_ISREG(status->st_mode) && !S_ISDIR(status->st_mode)
                          ? "not a regular file"
                          : guarded_files_describe(survey->guarded, status);

    if (why)
        LIST_PUSH(survey->arena, survey->inputs->decisions,
                  (struct decision){"removed", arena_format(survey->arena, "input %.256s", path),
                                    masked ? "mounts.mask" : "enforce", why});
    return why != NULL;
}

/* `beneath` is NULL for the input itself. */
static bool add_tree(struct survey *survey, const char *path, const char *beneath, const struct stat *status,
                     unsigned depth, struct error *err)
{
    const char *folder = beneath ? beneath : ".";
    string_list names = {0};

    LIST_PUSH(survey->arena, survey->inputs->files,
              (struct supplied_file){
                  .path = path, .mode = status->st_mode, .source = survey->source, .beneath = beneath});
    if (depth > MOST_INPUT_DEPTH)
        return fail(err, "folders are nested more than %d deep", MOST_INPUT_DEPTH);
    if (S_ISREG(status->st_mode))
        add_bytes(&survey->bytes, (uint64_t)status->st_size);
    else if (!folder_list(survey->arena, survey->source, folder, LIST_ALL, &names, err))
        return false;
    FOR_EACH (name, names) {
        const char *inner = path_resolve(survey->arena, folder, *name);
        const char *inner_path = path_resolve(survey->arena, path, *name);
        struct stat found;

        if (fstatat(survey->source, inner, &found, AT_SYMLINK_NOFOLLOW) < 0)
            return fail_errno(err, "stat %s", inner_path);
        if (!leave_out_if_due(survey, inner_path, inner, &found) &&
            !add_tree(survey, inner_path, inner, &found, depth + 1, err))
            return false;
    }
    return check_count(survey, err);
}

/* mounts.mask is for what a folder happens to hold, and not for a file that is asked for by name. */
static const char *danger_of(const struct survey *survey, const struct stat *status)
{
    return is_private_name(&(struct profile){0}, survey->real_path)
               ? "a credential store, or part of one"
               : guarded_files_describe(survey->guarded, status);
}

static bool add_input(struct survey *survey, const char *path, struct error *err)
{
    const char *given_name = path_leaf(path_clean(survey->arena, path));
    struct stat status;

    survey->source = open(path, O_PATH | O_CLOEXEC);
    if (survey->source < 0)
        return fail_errno(err, "input %s", path);
    LIST_PUSH(survey->arena, survey->inputs->sources, survey->source);
    survey->real_path = fd_path(survey->arena, survey->source);
    if (!survey->real_path || fstat(survey->source, &status) < 0)
        return fail_errno(err, "input %s", path);

    /* "." and ".." have no name of their own. */
    const char *name = *given_name ? given_name : path_leaf(survey->real_path);
    const char *danger = danger_of(survey, &status);
    if (!*name || (!S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode)))
        return fail(err, "input %s is not a regular file, or a folder with a name", path);
    if (danger)
        return fail(err, "input %s is %s, which no workload is given", path, danger);
    FOR_EACH (file, survey->inputs->files)
        if (text_equal(file->path, name))
            return fail(err, "two inputs are named %s", name);
    return add_tree(survey, name, NULL, &status, 0, err) || fail_within(err, "input %s", path);
}

static bool hash_file(const struct survey *survey, struct supplied_file *file, uint64_t *total,
                      struct error *err)
{
    OWNED_FD fd = file->beneath ? rootfs_read_regular(file->source, file->beneath, err)
                                : open(fd_link(file->source).path, O_RDONLY | O_CLOEXEC);
    struct hashed_file hashed = {.path = arena_format(survey->arena, INPUT_PLACE "/%s", file->path)};
    struct digest hash;

    if (fd < 0 || !digest_copy(fd, -1, &hashed.bytes, &hash))
        return fail_errno(err, "read input %s", file->path);
    file->sha256 = hashed.sha256 = arena_strdup(survey->arena, hash.hex);
    LIST_PUSH(survey->arena, survey->inputs->hashes, hashed);

    /* A file may have grown since it was measured, or not have told its size. */
    add_bytes(total, hashed.bytes);
    return check_size(survey, *total, err);
}

bool inputs_gather(const struct admission *admission, string_list paths, struct inputs *inputs,
                   struct error *err)
{
    struct survey survey = {.arena = admission->arena, .profile = admission->profile, .inputs = inputs};
    uint64_t hashed_bytes = 0;

    if (paths.count == 0)
        return true;
    survey.guarded = guarded_files_find(admission);
    FOR_EACH (path, paths)
        if (!add_input(&survey, *path, err))
            return false;
    if (!check_size(&survey, survey.bytes, err))
        return false;
    FOR_EACH (file, inputs->files)
        if (S_ISREG(file->mode) && !hash_file(&survey, file, &hashed_bytes, err))
            return false;
    return true;
}
