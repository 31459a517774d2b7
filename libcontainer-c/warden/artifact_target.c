#include "libcontainer-c/warden/artifact_target.h"

#include "base/draft.h"
#include "base/fd.h"
#include "base/text.h"
#include "libcontainer-c/warden/artifact_mark.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#define NOT_OURS "runcage did not put there"

enum { MAX_ATTEMPTS = 64 };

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
    OWNED_DRAFT draft = draft_in(target->parent->fd, request->execution);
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

static bool draft_fill(struct draft *draft, struct delivery *delivery, const struct artifact_request *request)
{
    return draft_create_file(draft, delivery->mode) &&
           fchown(draft->fd, request->owner, request->group) == 0 &&
           digest_copy(delivery->source, draft->fd, &delivery->bytes, &delivery->hash) && draft_flush(draft);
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

    OWNED_DRAFT draft = draft_in(target->fd, target->request->execution);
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
