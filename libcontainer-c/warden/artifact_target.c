#include "libcontainer-c/warden/artifact_target.h"

#include "base/fd.h"
#include "base/text.h"
#include "libcontainer-c/warden/artifact_mark.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#define DRAFT_PREFIX ".runcage-draft-"
#define NOT_OURS "runcage did not put there"

enum { MAX_ATTEMPTS = 64 };

/* A file or directory that is not yet under its final name. */
struct draft {
    int directory;
    int fd;
    char name[sizeof DRAFT_PREFIX + EXECUTION_ID_DIGITS];
    bool named; /* the draft is linked in `directory` under `name` */
};

static struct draft draft_in(const struct target *target)
{
    struct draft draft = {.directory = target->fd, .fd = -1};

    text_format(draft.name, sizeof draft.name, DRAFT_PREFIX "%s", target->request->execution);
    return draft;
}

static void draft_discard(struct draft *draft)
{
    if (draft->named && unlinkat(draft->directory, draft->name, 0) < 0)
        (void)unlinkat(draft->directory, draft->name, AT_REMOVEDIR);
    fd_close(&draft->fd);
}

#define OWNED_DRAFT CLEANUP(draft_discard) struct draft

/* Fails with EEXIST if the name is taken and `replace` is false. No lock is held, since anyone who can read
 * the directory could keep that for ever. NFS cannot rename without replacing: there, the caller's look at
 * the name just before has to do. */
static bool draft_publish(struct draft *draft, const char *name, bool replace)
{
    const int directory = draft->directory;

    if (!draft->named) {
        if (linkat(AT_FDCWD, fd_link(draft->fd).path, directory, replace ? draft->name : name,
                   AT_SYMLINK_FOLLOW) < 0)
            return false;
        if (!replace)
            return true;
    }
    draft->named = renameat2(directory, draft->name, directory, name, replace ? 0 : RENAME_NOREPLACE) < 0 &&
                   (errno != EINVAL || renameat(directory, draft->name, directory, name) < 0);
    return !draft->named;
}

static int open_directory(int parent, const char *name)
{
    return openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

/* A new file in a directory of the user's own, such as ~/bin, could be taken for the user's own too. */
bool target_claim(struct target *target, struct error *err)
{
    if (target->parent->fd < 0)
        return true;

    OWNED_FD found = open_directory(target->parent->fd, target->name);
    if (found < 0 && errno == ENOTDIR)
        return fail(err, "a file or link has the name of its folder");
    if (found < 0)
        return errno == ENOENT || fail_errno(err, "its folder could not be opened");
    if (!mark_fits(&(struct marked){found, found, target->name, NULL}))
        return fail(err, "it would go into a folder that " NOT_OURS);
    target->fd = fd_take(&found);
    return true;
}

/* A directory gets its mark before its name, or another run could take it for the user's. */
bool target_make(struct target *target, struct error *err)
{
    if (target->fd >= 0)
        return true;
    if (!target_make(target->parent, err) || !target_claim(target, err))
        return false;
    if (target->fd >= 0)
        return true;

    const struct artifact_request *request = target->request;
    OWNED_DRAFT draft = draft_in(target->parent);
    draft.named = mkdirat(draft.directory, draft.name, target->mode) == 0;
    draft.fd = draft.named ? open_directory(draft.directory, draft.name) : -1;

    const struct marked marked = {draft.fd, draft.fd, target->name, NULL};
    if (draft.fd >= 0 && mark_set(&marked, request) &&
        fchown(draft.fd, request->owner, request->group) == 0 && draft_publish(&draft, target->name, false)) {
        target->fd = fd_take(&draft.fd);
        return true;
    }

    const bool overtaken = errno == EEXIST || errno == ENOTEMPTY;
    fail_errno(err, "its folder could not be made");
    mark_remove(&marked);
    return overtaken && target_claim(target, err) && target->fd >= 0;
}

/* A file with no name vanishes if runcage is killed, but not every file system can make one. A network file
 * system may report a failed write only when a descriptor is closed. */
static bool draft_fill(struct draft *draft, struct delivery *delivery, const struct artifact_request *request)
{
    draft->fd = openat(draft->directory, ".", O_WRONLY | O_TMPFILE | O_CLOEXEC, delivery->mode);
    if (draft->fd < 0 && errno == EOPNOTSUPP) {
        draft->fd =
            openat(draft->directory, draft->name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, delivery->mode);
        draft->named = draft->fd >= 0;
    }
    if (draft->fd < 0 || fchown(draft->fd, request->owner, request->group) < 0 ||
        !digest_copy(delivery->source, draft->fd, &delivery->bytes, &delivery->hash))
        return false;

    const int copy = fcntl(draft->fd, F_DUPFD_CLOEXEC, 0);
    return copy >= 0 && close(copy) == 0;
}

/* What has an artifact's name on the host. */
struct existing {
    enum { EXISTING_NONE, EXISTING_ARTIFACT, EXISTING_EQUAL, EXISTING_OTHER } kind;
    struct digest hash;
};

/* With EXISTING_OTHER, `err` says what it is. */
static struct existing examine(int directory, const struct delivery *delivery, const struct stat *status,
                               struct error *err)
{
    struct existing existing = {.kind = EXISTING_OTHER};
    uint64_t bytes = 0;

    if (!S_ISREG(status->st_mode)) {
        fail(err, "%s has its name", S_ISDIR(status->st_mode) ? "a folder" : "a link or a special file");
        return existing;
    }

    const bool may_be_equal =
        (uint64_t)status->st_size == delivery->bytes && !((status->st_mode ^ delivery->mode) & S_IXUSR);
    OWNED_FD file = openat(directory, delivery->name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (file >= 0 && !may_be_equal && mark_is_absent(file))
        fail(err, "it would replace a file that " NOT_OURS);
    else if (file < 0 || !digest_copy(file, -1, &bytes, &existing.hash))
        fail_errno(err, "the file that has its name could not be read");
    else if (mark_fits(&(struct marked){file, directory, delivery->name, existing.hash.hex}))
        existing.kind = EXISTING_ARTIFACT;
    else if (may_be_equal && text_equal(existing.hash.hex, delivery->hash.hex))
        existing.kind = EXISTING_EQUAL;
    else
        fail(err, "it would replace a file that has been edited, or that " NOT_OURS);
    return existing;
}

/* False if the file changed while it was being examined. */
static bool look_at_name(int directory, const struct delivery *delivery, struct existing *existing,
                         struct error *err)
{
    struct stat before;
    struct stat after;

    if (fstatat(directory, delivery->name, &before, AT_SYMLINK_NOFOLLOW) < 0) {
        existing->kind = errno == ENOENT ? EXISTING_NONE : EXISTING_OTHER;
        fail_errno(err, "its name could not be looked up");
        return true;
    }
    *existing = examine(directory, delivery, &before, err);
    return fstatat(directory, delivery->name, &after, AT_SYMLINK_NOFOLLOW) == 0 &&
           same_file(&before, &after) && before.st_size == after.st_size &&
           before.st_ctim.tv_sec == after.st_ctim.tv_sec && before.st_ctim.tv_nsec == after.st_ctim.tv_nsec;
}

bool target_deliver(struct target *target, struct delivery *delivery, struct error *err)
{
    if (!target_make(target, err))
        return false;

    OWNED_DRAFT draft = draft_in(target);
    if (!draft_fill(&draft, delivery, target->request))
        return fail_errno(err, "it could not be written");

    const struct marked marked = {draft.fd, target->fd, delivery->name, delivery->hash.hex};
    for (int attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
        struct existing existing;

        if (!look_at_name(target->fd, delivery, &existing, err))
            continue;
        if (existing.kind == EXISTING_EQUAL || existing.kind == EXISTING_OTHER)
            return existing.kind == EXISTING_EQUAL;

        const bool replace = existing.kind == EXISTING_ARTIFACT;
        if (!mark_set(&marked, target->request))
            return fail_errno(err, "it could not be marked as an artifact");
        if (draft_publish(&draft, delivery->name, replace)) {
            mark_settle(&marked, replace ? existing.hash.hex : NULL, target->request);
            return true;
        }
        if (errno != EEXIST)
            return fail_errno(err, "it could not be given its name");
    }
    return fail(err, "the file that has its name keeps changing");
}
