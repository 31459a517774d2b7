/* Finds the image in an archive or a directory. */
#include "base/confine.h"
#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "cmd/image/blob.h"
#include "cmd/image/channel.h"
#include "cmd/image/confinement.h"
#include "cmd/image/jobs.h"

#include <archive_entry.h>
#include <errno.h>
#include <string.h>
#include <unistd.h>

enum { MAX_MEMBERS = 100000, MAX_MEMBER_NAME = 256, MAX_LINKS = 8 };

struct member {
    const char *path;
    const char *link; /* `docker save` writes a repeated layer as a link; NULL for a file */
    struct blob blob;
};

struct input {
    struct arena *arena;
    bool is_directory;
    int opened; /* the directory's file that was asked for last */
    struct blob whole;
    LIST(struct member) members;
};

static bool blob_of_file(int fd, struct blob *blob, struct error *err)
{
    struct stat status;

    if (fstat(fd, &status) < 0)
        return fail_errno(err, "stat");
    *blob = (struct blob){fd, 0, S_ISREG(status.st_mode) ? (uint64_t)status.st_size : 0};
    return true;
}

static bool is_seekable_tar(struct blob blob)
{
    char magic[5];

    return blob.size > 0 && lseek(blob.fd, 0, SEEK_CUR) == 0 &&
           pread(blob.fd, magic, sizeof magic, 257) == sizeof magic &&
           memcmp(magic, "ustar", sizeof magic) == 0;
}

/* A tar of a whole root may have millions of files, of which only those that tell its kind matter. */
static void note_member(struct input *input, struct archive_entry *entry, uint64_t offset)
{
    const char *name = archive_entry_pathname(entry);
    const char *symbolic = archive_entry_symlink(entry), *hard = archive_entry_hardlink(entry);
    const char *link = symbolic ? symbolic : hard;

    if (!name || strlen(name) > MAX_MEMBER_NAME || (link && strlen(link) > MAX_MEMBER_NAME) ||
        (!link && archive_entry_filetype(entry) != AE_IFREG))
        return;

    const bool at_top = !strchr(name + strspn(name, "./"), '/');
    if (input->members.count >= (at_top ? 2 * MAX_MEMBERS : MAX_MEMBERS))
        return;

    const char *path = path_clean(input->arena, name);
    if (symbolic)
        link = path_resolve(input->arena, path_parent(input->arena, path), symbolic);
    LIST_PUSH(input->arena, input->members,
              (struct member){path, link, {input->whole.fd, offset, (uint64_t)archive_entry_size(entry)}});
}

/* The members must be read in the manifest's order, so a compressed archive or a pipe is first spooled. */
static bool list_members(struct input *input, uint64_t max_bytes, struct error *err)
{
    struct archive_entry *entry;

    if (!blob_of_file(IMAGE_INPUT_FD, &input->whole, err))
        return false;
    if (!is_seekable_tar(input->whole) &&
        (!stream_decompress(IMAGE_INPUT_FD, IMAGE_SPOOL_FD, max_bytes, err) ||
         !blob_of_file(IMAGE_SPOOL_FD, &input->whole, err)))
        return false;

    OWNED_READER tar = lseek(input->whole.fd, 0, SEEK_SET) == 0 || fail_errno(err, "seek")
                           ? tar_open(input->whole.fd, err)
                           : NULL;
    while (tar && tar_next(tar, &entry, err)) {
        if (!entry)
            return true;
        note_member(input, entry, (uint64_t)archive_filter_bytes(tar, 0));
    }
    return false;
}

/* As in any tar, the last member of a name counts. */
static bool find_member(const struct input *input, const char *name, struct blob *blob, struct error *err)
{
    OWNED_ARENA arena = {0};
    const char *path = name;

    for (int links = 0; path && links < MAX_LINKS; links++) {
        const struct member *found = NULL;

        path = path_clean(&arena, path);
        FOR_EACH (member, input->members)
            if (text_equal(member->path, path))
                found = member;
        if (found && !found->link) {
            *blob = found->blob;
            return true;
        }
        path = found ? found->link : NULL;
    }
    return fail(err, "the archive lacks %.200s", name);
}

static bool find_blob(void *context, const struct descriptor *descriptor, struct blob *blob,
                      struct error *err)
{
    struct input *input = context;

    if (!descriptor->path) {
        *blob = input->whole;
        return true;
    }
    if (!input->is_directory)
        return find_member(input, descriptor->path, blob, err);
    fd_close(&input->opened);
    input->opened = channel_open(descriptor->path, err);
    return input->opened >= 0 && blob_of_file(input->opened, blob, err);
}

static bool read_file(struct input *input, const char *path, struct bytes *text, struct error *err)
{
    struct blob blob;

    return find_blob(input, &(struct descriptor){.path = path}, &blob, err) &&
           blob_read(input->arena, blob, text, err);
}

static bool read_document(void *context, const struct descriptor *descriptor, enum document_kind kind,
                          struct bytes *text, struct error *err)
{
    (void)kind;
    return read_file(context, descriptor->path, text, err);
}

/* Docker 25 and later write both forms, and their index may name platforms that the archive lacks. */
static bool identify(struct input *input, const char *name, struct manifest *manifest, struct error *err)
{
    const struct document_source source = {input->arena, read_document, input};
    struct bytes text;

    if (read_file(input, "manifest.json", &text, err) && manifest_is_docker_save(text))
        return manifest_from_docker_save(&source, text, name, manifest, err);
    if (read_file(input, "oci-layout", &text, err))
        return read_file(input, "index.json", &text, err) &&
               manifest_from_layout(&source, text, name, manifest, err);
    if (input->is_directory)
        return fail(err, "the directory is no OCI layout; import a root with: tar -C DIR -c . | "
                         "runcage image import - NAME");
    *manifest = (struct manifest){0};
    LIST_PUSH(input->arena, manifest->blobs, (struct descriptor){.size = UNKNOWN_SIZE});
    LIST_PUSH(input->arena, manifest->description.layers, (struct described_layer){0});
    return true;
}

bool job_read(struct arena *arena, const struct image_job *job, struct error *err)
{
    struct confinement confinement = reader_confinement();
    struct input input = {arena, job->is_directory, .opened = -1};
    struct manifest manifest;

    return confine(&confinement, err) && (job->is_directory || list_members(&input, job->max_bytes, err)) &&
           identify(&input, job->name, &manifest, err) &&
           layers_serve(arena, &manifest, find_blob, &input, err);
}
