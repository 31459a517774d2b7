/* Walks the inputs of `once`, leaves out what no workload may get, and hashes the rest. */
#include "libcontainer-c/admission/inputs.h"

#include "base/fd.h"
#include "base/path.h"
#include "libcontainer-c/admission/input_links.h"
#include "libcontainer-c/admission/secret_search.h"
#include "libcontainer-c/isolation/supplies.h"
#include "spec/masks.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <search.h>
#include <string.h>
#include <unistd.h>

enum { MAX_INPUT_DEPTH = 64, MIB = 1 << 20 };

struct survey {
    struct arena *arena;
    const struct profile *profile;
    struct secret_search search;
    struct inputs *inputs;
    pair_list origins; /* each input's name and real path */
    uint64_t bytes;
    void *seen; /* a tsearch tree of the inputs' names, and of the files that have several hard links */

    /* The input that is being walked. */
    int source;
    const char *real_path;
    mask_list masks;
};

static void keep_item(void *item)
{
    (void)item;
}

static void survey_close(struct survey *survey)
{
    tdestroy(survey->seen, keep_item);
}

static int compare_keys(const void *a, const void *b)
{
    return strcmp(((const struct pair *)a)->key, ((const struct pair *)b)->key);
}

/* Sets `*first` to the path that was seen with this key before, or to NULL if `path` is the first. */
static bool find_first(struct survey *survey, const char *key, const char *path, const char **first,
                       struct error *err)
{
    struct pair *item = arena_alloc(survey->arena, 1, sizeof *item);

    *item = (struct pair){key, path};

    const struct pair *const *found = tsearch(item, &survey->seen, compare_keys);
    *first = found && *found != item ? (*found)->value : NULL;
    return found || fail(err, "out of memory");
}

static void add_bytes(uint64_t *total, uint64_t more)
{
    if (__builtin_add_overflow(*total, more, total))
        *total = UINT64_MAX;
}

/* The copies are held in the host's memory, outside the sandbox's cgroup. Only limits.scratch here, and
 * limits.scratchFiles below, bound them. */
static bool check_size(const struct survey *survey, uint64_t bytes, struct error *err)
{
    const uint64_t most = survey->profile->limits[LIMIT_SCRATCH];

    return bytes <= most ||
           fail(err,
                "the files come to %" PRIu64 " bytes, more than limits.scratch of %s (to allow it: %s "
                "scratch=%" PRIu64 "MiB)",
                bytes, limit_format(LIMIT_SCRATCH, most).text,
                survey->inputs->for_lasting ? "create the sandbox with --limit" : "--limit",
                (bytes - 1) / MIB + 1);
}

static bool check_count(const struct survey *survey, struct error *err)
{
    const uint64_t most = survey->profile->limits[LIMIT_SCRATCH_FILES];

    return (survey->inputs->files.count <= most && !survey->search.exhausted) ||
           fail(err,
                "there are more files and folders than limits.scratchFiles of %" PRIu64 " (to allow it: %s)",
                most, survey->inputs->for_lasting ? "raise that in the profile" : "--limit scratchFiles=N");
}

/* Returns whether the entry is left out of the copy, and records why. For a masked file, masks_choose has
 * recorded that already. */
static bool leave_out_if_due(const struct survey *survey, const char *path, const char *beneath,
                             const struct stat *status)
{
    const struct mask *mask = mask_find(survey->masks, beneath);
    const char *why = S_ISSOCK(status->st_mode)   ? "a socket"
                      : S_ISFIFO(status->st_mode) ? "a FIFO"
                      : S_ISCHR(status->st_mode) || S_ISBLK(status->st_mode)
                          ? "a device"
                          : guarded_files_describe(survey->search.guarded, status);

    if (why)
        LIST_PUSH(
            survey->arena, survey->inputs->decisions,
            (struct decision){"removed", arena_format(survey->arena, "input %.256s", path), "enforce", why});
    return why || (mask && !mask->content.data);
}

/* A file with several hard links is copied and counted once. Its key in `seen` is "DEVICE/INODE", which
 * cannot clash with an input's name, since no name has a slash. */
static bool measure_file(struct survey *survey, const struct stat *status, struct supplied_file *file,
                         struct error *err)
{
    const struct mask *mask = file->beneath ? mask_find(survey->masks, file->beneath) : NULL;

    if (mask)
        file->content = mask->content;
    else if (status->st_nlink > 1 &&
             !find_first(
                 survey,
                 arena_format(survey->arena, "%ju/%ju", (uintmax_t)status->st_dev, (uintmax_t)status->st_ino),
                 file->path, &file->link_target, err))
        return false;
    add_bytes(&survey->bytes, file->link_target ? 0 : (uint64_t)status->st_size);
    return true;
}

/* The copy always gets read permission for its owner, because the caller may have read the original through
 * its group or as root. A symlink is copied as its text, so that it brings in nothing from outside the
 * input. */
static bool add_entry(struct survey *survey, int entry, const char *path, const char *beneath,
                      const struct stat *status, struct error *err)
{
    struct timespec *times = arena_alloc(survey->arena, 2, sizeof *times);
    struct supplied_file file = {.path = path,
                                 .mode = status->st_mode | S_IRUSR | (S_ISDIR(status->st_mode) ? S_IXUSR : 0),
                                 .times = times,
                                 .source = survey->source,
                                 .beneath = beneath};

    times[0] = status->st_atim;
    times[1] = status->st_mtim;
    if (S_ISLNK(file.mode)) {
        char target[PATH_MAX] = "";

        if (readlinkat(entry, "", target, sizeof target - 1) < 0)
            return fail_errno(err, "read the link %s", path);
        file.link_target = arena_strdup(survey->arena, target);
    }
    if (S_ISREG(file.mode) && !measure_file(survey, status, &file, err))
        return false;
    LIST_PUSH(survey->arena, survey->inputs->files, file);
    return check_count(survey, err);
}

/* `path` is the entry's path under /input. `beneath` is its path within the input, or NULL for the input
 * itself. The walk goes from descriptor to descriptor, so a directory that is swapped for a symlink meanwhile
 * cannot lead it out of the input. */
static bool add_tree(struct survey *survey, int entry, const char *path, const char *beneath,
                     const struct stat *status, unsigned depth, struct error *err)
{
    OWNED_ARENA arena = {0};
    string_list names = {0};

    if (depth > MAX_INPUT_DEPTH)
        return fail(err, "folders are nested more than %d deep", MAX_INPUT_DEPTH);
    if (!add_entry(survey, entry, path, beneath, status, err))
        return false;
    if (S_ISDIR(status->st_mode) && !directory_list(&arena, entry, ".", LIST_ALL, &names, err))
        return fail_within(err, "%s", path);
    FOR_EACH (name, names) {
        const char *inner_path = path_resolve(survey->arena, path, *name);
        const char *inner_beneath = strchr(inner_path, '/') + 1;
        OWNED_FD inner = openat(entry, *name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
        struct stat found;

        if (inner < 0 || fstat(inner, &found) < 0)
            return fail_errno(err, "stat %s", inner_path);
        if (!leave_out_if_due(survey, inner_path, inner_beneath, &found) &&
            !add_tree(survey, inner, inner_path, inner_beneath, &found, depth + 1, err))
            return false;
    }
    return true;
}

static bool choose_masks(struct survey *survey, const char *name, struct error *err)
{
    struct secret_findings findings = {0};
    const struct mask_request request = {
        .profile = survey->profile,
        .names = {&survey->real_path, 1, 0},
        .findings = &findings,
        .subject = arena_format(survey->arena, "input %s", name),
        .is_copy = true,
    };

    if (!secret_search_run(&survey->search, survey->source, survey->real_path, &findings, err) ||
        !check_count(survey, err))
        return false;
    survey->masks = masks_choose(survey->arena, &request, &survey->inputs->decisions);
    return true;
}

static bool add_input(struct survey *survey, const char *path, struct error *err)
{
    const char *given_name = path_leaf(path_clean(survey->arena, path));
    const char *namesake = NULL;
    struct stat status;

    survey->source = open(path, O_PATH | O_CLOEXEC);
    if (survey->source < 0)
        return fail_errno(err, "input %s", path);
    LIST_PUSH(survey->arena, survey->inputs->sources, survey->source);
    survey->real_path = fd_path(survey->arena, survey->source);
    if (!survey->real_path || fstat(survey->source, &status) < 0)
        return fail_errno(err, "input %s", path);

    /* "." and ".." have no name of their own, so they take that of the directory that they lead to. */
    const char *name = *given_name ? given_name : path_leaf(survey->real_path);

    /* mounts.mask does not apply here: it is for what a directory happens to hold, and not for a file that
     * the caller asks for by name. */
    const char *danger = is_in_credential_store(survey->real_path)
                             ? "a credential store, or part of one"
                             : guarded_files_describe(survey->search.guarded, &status);
    if (!*name || (!S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode)))
        return fail(err, "input %s is not a regular file, or a folder with a name", path);
    if (danger)
        return fail(err, "input %s is %s, which no workload is given", path, danger);
    if (!find_first(survey, name, path, &namesake, err))
        return false;
    if (namesake)
        return fail(err, "two inputs are named %s: %s and %s", name, namesake, path);
    LIST_PUSH(survey->arena, survey->origins, (struct pair){name, survey->real_path});
    return ((!S_ISDIR(status.st_mode) || choose_masks(survey, name, err)) &&
            add_tree(survey, survey->source, name, NULL, &status, 0, err)) ||
           fail_within(err, "input %s", path);
}

/* The receipt has the hash of what the workload gets, so for a masked file the substitute is hashed. */
static bool hash_file(const struct survey *survey, struct supplied_file *file, uint64_t *total,
                      struct error *err)
{
    struct hashed_file hashed = {.path = arena_format(survey->arena, INPUT_PLACE "/%s", file->path),
                                 .bytes = file->content.length};
    struct digest hash;

    if (file->content.data) {
        hash = digest_of(file->content.data, file->content.length);
    } else {
        OWNED_FD source = supplies_open_source(file, err);

        if (source < 0 || !digest_copy(source, -1, &hashed.bytes, &hash))
            return fail_errno(err, "read input %s", file->path);
    }
    file->sha256 = hashed.sha256 = arena_strdup(survey->arena, hash.hex);
    LIST_PUSH(survey->arena, survey->inputs->hashes, hashed);

    /* The size is checked again, because a file may have grown since it was measured, or, like those in
     * /proc, may not report its size. */
    add_bytes(total, file->link_target ? 0 : hashed.bytes);
    return check_size(survey, *total, err);
}

bool inputs_gather(const struct admission *admission, string_list paths, struct inputs *inputs,
                   struct error *err)
{
    CLEANUP(survey_close)
    struct survey survey = {.arena = admission->arena, .profile = admission->profile, .inputs = inputs};
    uint64_t hashed_bytes = 0;

    if (paths.count == 0)
        return true;

    /* Each input's descriptor stays open until it has been copied, so many inputs could exceed the soft
     * limit. */
    fd_limit_raise();
    survey.search = (struct secret_search){
        .arena = admission->arena,
        .profile = admission->profile,
        .max_depth = MAX_INPUT_DEPTH,
        .guarded = guarded_files_find(admission),
        .names_left = admission->profile->limits[LIMIT_SCRATCH_FILES],
        .directories_left = NO_LIMIT,
        .bytes_left = admission->profile->limits[LIMIT_SCRATCH],
    };
    FOR_EACH (path, paths)
        if (!add_input(&survey, *path, err))
            return false;
    if (!check_size(&survey, survey.bytes, err) ||
        !input_links_settle(survey.arena, survey.origins, inputs, err))
        return false;
    FOR_EACH (file, inputs->files)
        if (S_ISREG(file->mode) && !hash_file(&survey, file, &hashed_bytes, err))
            return false;
    return true;
}

int inputs_open_file(const struct supplied_file *file, struct error *err)
{
    if (file->content.data)
        return file_in_memory("input", file->content, err);

    const int source = supplies_open_source(file, err);
    return source >= 0 ? source : fail_fd_errno(err, "read input %s", file->path);
}
