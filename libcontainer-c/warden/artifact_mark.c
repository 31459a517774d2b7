/* A mark is an extended attribute. On a file system that has none, such as FAT or NFS before 4.2, it is the
 * name of an empty file in MARKS_DIRECTORY. Either can be made before the artifact gets its name, so no kill
 * leaves an artifact without its mark. */
#include "libcontainer-c/warden/artifact_mark.h"

#include "base/digest.h"
#include "base/fd.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/xattr.h>
#include <unistd.h>

#define ATTRIBUTE "user.runcage.artifacts"
#define MARKS_DIRECTORY ".runcage-marks"
#define MARK_VERSION "1"

struct mark {
    char text[sizeof MARK_VERSION "-" + sizeof(struct digest)];
};

static struct mark compose(const struct marked *marked, ino_t inode)
{
    struct hasher hasher = hasher_begin();
    struct mark mark = {0};
    char number[24];

    text_format(number, sizeof number, "%ju", (uintmax_t)inode);
    hasher_add_text(&hasher, marked->name);
    hasher_add_text(&hasher, marked->sha256 ? marked->sha256 : "");
    hasher_add_text(&hasher, number);
    text_format(mark.text, sizeof mark.text, MARK_VERSION "-%s", hasher_end(&hasher).hex);
    return mark;
}

/* `cp -a` copies attributes, and the copy is the user's, so a file's mark also covers its inode. */
static struct mark as_attribute(const struct marked *marked)
{
    struct stat status;

    return compose(marked, marked->sha256 && fstat(marked->fd, &status) == 0 ? status.st_ino : 0);
}

/* File systems that lack attributes often lack lasting inode numbers too. */
static struct mark as_name(const struct marked *marked)
{
    return compose(marked, 0);
}

static int open_marks(const struct marked *marked)
{
    return openat(marked->directory, MARKS_DIRECTORY, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

static bool add_name(int marks, const struct marked *marked, const struct artifact_request *request)
{
    OWNED_FD file = openat(marks, as_name(marked).text, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);

    return file < 0 ? errno == EEXIST : fchown(file, request->owner, request->group) == 0;
}

bool mark_set(const struct marked *marked, const struct artifact_request *request)
{
    const struct mark mark = as_attribute(marked);

    if (fsetxattr(marked->fd, ATTRIBUTE, mark.text, strlen(mark.text), 0) == 0)
        return true;
    if (errno != ENOTSUP)
        return false;

    const bool made = mkdirat(marked->directory, MARKS_DIRECTORY, 0755) == 0;
    OWNED_FD marks = made || errno == EEXIST ? open_marks(marked) : -1;
    return marks >= 0 && (!made || fchownat(marks, "", request->owner, request->group, AT_EMPTY_PATH) == 0) &&
           add_name(marks, marked, request);
}

bool mark_fits(const struct marked *marked)
{
    struct mark found = {0};
    const ssize_t length = fgetxattr(marked->fd, ATTRIBUTE, found.text, sizeof found.text - 1);
    struct stat status;

    /* Before marks had a version, a directory's was empty. */
    if (length >= 0)
        return length == 0 ? !marked->sha256 : text_equal(found.text, as_attribute(marked).text);

    OWNED_FD marks = errno == ENOTSUP ? open_marks(marked) : -1;
    return marks >= 0 && fstatat(marks, as_name(marked).text, &status, AT_SYMLINK_NOFOLLOW) == 0;
}

bool mark_is_absent(int fd)
{
    return fgetxattr(fd, ATTRIBUTE, NULL, 0) < 0 && errno == ENODATA;
}

/* Files of one name and content share a mark in MARKS_DIRECTORY, and another run may be putting the old
 * content back. So the old mark is restored if this file has been replaced in turn, and this file's own is
 * made again in case that run has just removed it. */
void mark_settle(const struct marked *marked, const char *replaced, const struct artifact_request *request)
{
    OWNED_FD marks = open_marks(marked);
    const struct marked old = {-1, marked->directory, marked->name, replaced};
    struct stat ours;
    struct stat named;

    if (marks < 0 || !add_name(marks, marked, request) || !replaced || text_equal(replaced, marked->sha256))
        return;
    (void)unlinkat(marks, as_name(&old).text, 0);
    if (fstat(marked->fd, &ours) < 0 ||
        fstatat(marked->directory, marked->name, &named, AT_SYMLINK_NOFOLLOW) < 0 ||
        !same_file(&ours, &named))
        (void)add_name(marks, &old, request);
}

void mark_remove(const struct marked *marked)
{
    OWNED_FD marks = open_marks(marked);

    if (marks >= 0 && unlinkat(marks, as_name(marked).text, 0) == 0)
        (void)unlinkat(marked->directory, MARKS_DIRECTORY, AT_REMOVEDIR);
}
