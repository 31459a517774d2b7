#include "base/draft.h"

#include "base/fd.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

struct draft draft_in(int directory, const char *id)
{
    struct draft draft = {.directory = directory, .fd = -1};

    text_format(draft.name, sizeof draft.name, ".runcage-draft-%s", id);
    return draft;
}

void draft_discard(struct draft *draft)
{
    if (draft->named && unlinkat(draft->directory, draft->name, 0) < 0)
        (void)unlinkat(draft->directory, draft->name, AT_REMOVEDIR);
    fd_close(&draft->fd);
}

/* A file with no name vanishes if runcage is killed, but not every file system can make one. */
bool draft_create_file(struct draft *draft, mode_t mode)
{
    draft->fd = openat(draft->directory, ".", O_WRONLY | O_TMPFILE | O_CLOEXEC, mode);
    if (draft->fd < 0 && errno == EOPNOTSUPP) {
        draft->fd = openat(draft->directory, draft->name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
        draft->named = draft->fd >= 0;
    }
    return draft->fd >= 0;
}

/* Closing any descriptor of the file is what makes the failure known. */
bool draft_flush(const struct draft *draft)
{
    const int copy = fcntl(draft->fd, F_DUPFD_CLOEXEC, 0);

    return copy >= 0 && close(copy) == 0;
}

/* No lock is held, since anyone who can read
 * the directory could keep that for ever. NFS cannot rename without replacing: there, the caller's look at
 * the name just before has to do. */
bool draft_publish(struct draft *draft, const char *name, bool replace)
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
