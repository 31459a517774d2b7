/* A journal's file is a header, the sources' paths, and then each step followed by its path. */
#include "libcontainer-c/changes/journal.h"

#include "base/digest.h"
#include "base/draft.h"
#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "libcontainer-c/changes/steps.h"
#include "libcontainer-c/linux/rootfs.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/file.h>
#include <sys/random.h>
#include <unistd.h>

#define JOURNAL_MAGIC "runcage-apply-1"

struct header {
    char magic[16];

    /* How many steps are to be taken back. It is set and cleared in place, which a full disk allows. */
    uint64_t pending;

    char staging_name[sizeof((struct journal){0}.staging_name)];
};

int project_lock(int top, int operation, struct error *err)
{
    OWNED_FD lock = openat(top, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    return lock >= 0 && fd_lock(lock, operation) ? fd_take(&lock)
                                                 : fail_fd_errno(err, "lock the project's directory");
}

static struct journal journal_at(struct arena *arena, const char *path)
{
    return (struct journal){arena, path, -1, .roots = {-1, -1, -1}, .stagings = {-1, -1, -1}};
}

static void journal_close(struct journal *journal)
{
    fd_close(&journal->file);
    for (size_t source = 0; source < BASELINE_SOURCES; source++) {
        fd_close(&journal->roots[source]);
        fd_close(&journal->stagings[source]);
    }
}

static bool parse(struct journal *journal, struct bytes text, struct error *err)
{
    const char *end = text.data + text.length;
    const char *at = text.data + sizeof(struct header);
    struct header header = {0};

    if (text.length > sizeof header)
        memcpy(&header, text.data, sizeof header);
    if (memcmp(header.magic, JOURNAL_MAGIC, sizeof header.magic) != 0)
        return fail(err, "%s is damaged, or is of a later release", journal->path);
    text_format(journal->staging_name, sizeof journal->staging_name, "%.47s", header.staging_name);
    for (size_t source = 0; source < BASELINE_SOURCES && at < end; source++, at += strlen(at) + 1)
        journal->root_paths[source] = at;
    while (journal->steps.count < header.pending) {
        struct step step;

        if (end - at <= (ptrdiff_t)sizeof step)
            return fail(err, "%s is damaged", journal->path);
        memcpy(&step, at, sizeof step);
        step.path = at + sizeof step;
        at = step.path + strlen(step.path) + 1;
        if (step.source >= BASELINE_SOURCES)
            return fail(err, "%s is damaged", journal->path);
        LIST_PUSH(journal->arena, journal->steps, step);
    }
    return true;
}

/* The paths had no links when they were recorded. One that has appeared since would lead the apply elsewhere.
 */
static bool open_roots(struct journal *journal, struct error *err)
{
    for (size_t source = 0; source < BASELINE_SOURCES; source++) {
        const char *path = journal->root_paths[source];

        if (text_is_empty(path))
            continue;
        journal->roots[source] = rootfs_open_host_directory(path);
        if (journal->roots[source] < 0 && errno == ELOOP)
            return fail(err, "%s now leads through a symlink", path);
        if (journal->roots[source] < 0 && errno != ENOENT)
            return fail_errno(err, "open %s", path);
    }
    return true;
}

/* The project's owner could put a directory of their own in its place. */
static bool open_staging(struct journal *journal, size_t source, struct error *err)
{
    OWNED_FD staging = openat(journal->roots[source], journal->staging_name,
                              O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    struct stat status;

    if (staging < 0 || fstat(staging, &status) < 0)
        return fail_errno(err, "open %s/%s", journal->root_paths[source], journal->staging_name);
    if (status.st_uid != geteuid())
        return fail(err, "%s/%s belongs to another user", journal->root_paths[source], journal->staging_name);
    journal->stagings[source] = fd_take(&staging);
    return true;
}

static bool load(struct journal *journal, struct error *err)
{
    struct bytes text;

    journal->file = open(journal->path, O_RDWR | O_CLOEXEC);
    if (journal->file < 0)
        return fail_errno(err, "open %s", journal->path);
    return file_read_fd(journal->arena, journal->file, journal->path, INT32_MAX, &text, err) &&
           parse(journal, text, err) && open_roots(journal, err);
}

static bool set_pending(const struct journal *journal, uint64_t pending, struct error *err)
{
    return (pwrite(journal->file, &pending, sizeof pending, offsetof(struct header, pending)) ==
                sizeof pending &&
            fdatasync(journal->file) == 0) ||
           fail_errno(err, "write %s", journal->path);
}

static bool sync_stagings(const struct journal *journal, struct error *err)
{
    for (size_t source = 0; source < BASELINE_SOURCES; source++)
        if (journal->stagings[source] >= 0 && syncfs(journal->stagings[source]) < 0)
            return fail_errno(err, "sync %s", journal->root_paths[source]);
    return true;
}

/* A file that somebody has changed since the apply died stays as it is. `*kept` is then set to its step. */
static bool take_steps_back(struct journal *journal, const struct step **kept, struct error *err)
{
    for (size_t left = journal->steps.count; left > 0; left--) {
        const struct step *step = &journal->steps.items[left - 1];

        if (step_take_back(journal, step, err))
            continue;
        if (err->code != EEXIST)
            return fail_within(err, "undo an apply to %s (\"runcage gc\" tries again)",
                               journal->root_paths[step->source]);
        *kept = step;
    }
    return journal->steps.count == 0 || (sync_stagings(journal, err) && set_pending(journal, 0, err));
}

/* It holds nothing but files, links and empty directories. */
static bool remove_staging(const struct journal *journal, size_t source, struct error *err)
{
    OWNED_ARENA arena = {0};
    const int staging = journal->stagings[source];
    string_list names = {0};

    if (!directory_list(&arena, staging, ".", LIST_ALL, &names, err))
        return false;
    FOR_EACH (name, names)
        if (unlinkat(staging, *name, 0) < 0)
            (void)unlinkat(staging, *name, AT_REMOVEDIR);
    return unlinkat(journal->roots[source], journal->staging_name, AT_REMOVEDIR) == 0 ||
           fail_errno(err, "remove %s/%s", journal->root_paths[source], journal->staging_name);
}

static bool settle(struct journal *journal, struct error *err)
{
    const struct step *kept = NULL;

    if (!take_steps_back(journal, &kept, err))
        return false;
    for (size_t source = 0; source < BASELINE_SOURCES && !kept; source++)
        if (journal->stagings[source] >= 0 && !remove_staging(journal, source, err))
            return false;
    if (unlink(journal->path) < 0)
        return fail_errno(err, "remove %s", journal->path);
    if (!kept)
        return true;
    fail(err,
         "an apply was undone, except for files that have changed since, such as %s; their old content is in "
         "%s/%s",
         kept->path, journal->root_paths[kept->source], journal->staging_name);
    text_make_printable(err->message);
    return false;
}

bool journal_end(struct journal *journal, struct error *err)
{
    const bool settled = settle(journal, err);

    journal_close(journal);
    return settled;
}

/* The caller holds the project's lock. */
static bool recover(struct arena *arena, const char *path, string_list *removed, struct error *err)
{
    CLEANUP(journal_close) struct journal journal = journal_at(arena, path);

    if (!load(&journal, err))
        return err->code == ENOENT;
    for (size_t source = 0; source < BASELINE_SOURCES; source++) {
        if (journal.roots[source] < 0)
            continue;
        if (open_staging(&journal, source, err))
            LIST_PUSH(arena, *removed,
                      arena_format(arena, "%s/%s", journal.root_paths[source], journal.staging_name));
        else if (err->code != ENOENT)
            return false;
    }
    if (journal.roots[SOURCE_PROJECT] < 0)
        journal.steps.count = 0;
    return settle(&journal, err);
}

static const char *journals_in(struct arena *arena, const char *store)
{
    return arena_format(arena, "%s/applies", store);
}

static bool write_heading(struct journal *journal, const char *directory, struct error *err)
{
    struct header header = {.magic = JOURNAL_MAGIC};
    OWNED_FD parent = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    OWNED_DRAFT draft = draft_in(parent, journal->staging_name);

    memcpy(header.staging_name, journal->staging_name, sizeof header.staging_name);

    bool written = draft_create_file(&draft, 0600) && fd_write_all(draft.fd, &header, sizeof header);
    FOR_EACH_IN_ARRAY (path, journal->root_paths)
        written = written && fd_write_all(draft.fd, *path, strlen(*path) + 1);
    if (!written || fsync(draft.fd) < 0 || !draft_publish(&draft, path_leaf(journal->path), false) ||
        fsync(parent) < 0)
        return fail_errno(err, "write %s", journal->path);
    journal->file = fd_take(&draft.fd);
    return true;
}

bool journal_begin(struct arena *arena, const char *store, const struct baseline *baseline,
                   struct journal *journal, struct error *err)
{
    const char *top = baseline_source_path(baseline, SOURCE_PROJECT);
    uint64_t random = 0;

    if (!store)
        return fail(err, "there is no place for the journal: set HOME or XDG_STATE_HOME");
    if (getrandom(&random, sizeof random, 0) != sizeof random)
        return fail_errno(err, "name the staging directory");

    const char *directory = journals_in(arena, store);
    *journal = journal_at(arena, arena_format(arena, "%s/%s", directory, digest_of(top, strlen(top)).hex));
    text_format(journal->staging_name, sizeof journal->staging_name, ".runcage-apply-%016" PRIx64, random);
    for (enum baseline_source source = 0; source < BASELINE_SOURCES; source++)
        journal->root_paths[source] = baseline_source_path(baseline, source);
    if (!directory_make(directory, 0700, err) || !recover(arena, journal->path, &(string_list){0}, err))
        return false;
    if (open_roots(journal, err) && write_heading(journal, directory, err))
        return true;
    (void)unlink(journal->path);
    journal_close(journal);
    return false;
}

static bool make_staging(struct journal *journal, size_t source, struct error *err)
{
    if (journal->stagings[source] >= 0)
        return true;
    return mkdirat(journal->roots[source], journal->staging_name, 0700) == 0
               ? open_staging(journal, source, err)
               : fail_errno(err, "make a directory in %s", journal->root_paths[source]);
}

struct staged_name journal_stage(struct journal *journal, enum baseline_source source, struct error *err)
{
    return make_staging(journal, source, err) ? step_staged_name(journal, source, journal->steps.count)
                                              : (struct staged_name){.directory = -1};
}

static bool write_steps(struct journal *journal, struct error *err)
{
    FOR_EACH (step, journal->steps) {
        struct step stored = *step;

        stored.path = NULL;
        if (!make_staging(journal, step->source, err))
            return false;
        if (!fd_write_all(journal->file, &stored, sizeof stored) ||
            !fd_write_all(journal->file, step->path, strlen(step->path) + 1))
            return fail_errno(err, "write %s", journal->path);
    }
    return fdatasync(journal->file) == 0 || fail_errno(err, "write %s", journal->path);
}

bool journal_run(struct journal *journal, const struct step **failed, struct error *err)
{
    if (!write_steps(journal, err) || !sync_stagings(journal, err) ||
        !set_pending(journal, journal->steps.count, err))
        return false;
    FOR_EACH (step, journal->steps)
        if (!step_take(journal, step, err)) {
            *failed = step;
            return false;
        }
    return sync_stagings(journal, err);
}

bool journal_commit(struct journal *journal, struct error *err)
{
    if (!set_pending(journal, 0, err))
        return false;
    journal->steps.count = 0;
    return true;
}

/* An apply that is under way holds the lock, and is left alone. */
static bool collect(struct arena *arena, const char *path, string_list *removed, struct error *err)
{
    CLEANUP(journal_close) struct journal journal = journal_at(arena, path);

    if (!load(&journal, err))
        return err->code == ENOENT;

    const int top = journal.roots[SOURCE_PROJECT];
    OWNED_FD lock = top < 0 ? -1 : project_lock(top, LOCK_EX | LOCK_NB, err);
    return top >= 0 && lock < 0 ? err->code == EWOULDBLOCK : recover(arena, path, removed, err);
}

bool journals_collect(struct arena *arena, const char *store, string_list *removed, struct error *err)
{
    const char *directory = journals_in(arena, store);
    string_list names = {0};
    struct error problem;
    bool collected = true;

    if (!directory_list(arena, AT_FDCWD, directory, LIST_ALL, &names, err))
        return err->code == ENOENT;
    FOR_EACH (name, names)
        if (**name != '.' &&
            !collect(arena, arena_format(arena, "%s/%s", directory, *name), removed, &problem)) {
            *err = problem;
            collected = false;
        }
    return collected;
}
