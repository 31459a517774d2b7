/* Stores uploads, and forgets the uploads and steps that are no longer needed. An upload is only ever copied
 * here. It is unpacked inside the build's sandbox. */
#include "cmd/launcher/templates/templates.h"

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "spec/image_reference.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <unistd.h>

#define ARCHIVE "archive"

bool upload_check_name(const char *files_hash, struct error *err)
{
    return (files_hash && is_sha256_hex(files_hash)) ||
           fail(err, "the files' hash: expected 64 lower-case hexadecimal digits");
}

int upload_open(const struct template_work *work, const char *files_hash)
{
    const char *name = arena_format(work->arena, UPLOAD_PREFIX "%s", files_hash);
    struct image upload;

    if (!image_find(work->arena, &work->store, work->tenant, name, &upload, work->err))
        return -1;
    if (upload.layers.count != 1)
        return fail_fd(work->err, "%s is no upload", name);

    const char *tree = layer_tree(work->arena, &work->store, upload.layers.items[0]);
    const int archive =
        open(path_resolve(work->arena, tree, ARCHIVE), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    return archive >= 0 ? archive : fail_fd_errno(work->err, "open %s", name);
}

static bool fail_for_size(const struct template_work *work, uint64_t room)
{
    if (room >= MAX_UPLOAD_BYTES)
        fail(work->err, UPLOAD_TOO_LARGE);
    else
        fail(work->err,
             "refused by profile \"%s\": the upload is larger than the %s that is left (limits.storage)",
             work->profile->name, quantity_format(room, UNIT_BYTES).text);
    work->err->code = EDQUOT;
    return false;
}

static bool copy_input(const struct template_work *work, int connection, int file, uint64_t room)
{
    char *message = arena_alloc(work->arena, 1 + MAX_SESSION_PAYLOAD, 1);

    for (uint64_t total = 0;;) {
        const ssize_t length = TEMP_FAILURE_RETRY(read(connection, message, 1 + MAX_SESSION_PAYLOAD));

        if (length <= 0 || *message != SESSION_INPUT)
            return (length > 0 && *message == SESSION_INPUT_END) || fail(work->err, "the upload broke off");
        total += (uint64_t)length - 1;
        if (total > MIN(room, MAX_UPLOAD_BYTES))
            return fail_for_size(work, room);
        if (!fd_write_all(file, message + 1, (size_t)length - 1))
            return fail_errno(work->err, "store the upload");
    }
}

/* A tenant's uploads are taken one at a time, or else together they could fill more than the room that each
 * of them finds. */
static bool store_upload(struct template_work *work, int connection)
{
    const uint64_t limit = work->profile->max_storage;
    OWNED_FD turn = builds_lock_uploads(work, connection);
    OWNED_LAYER_DRAFT draft = {0};
    uint64_t room = 0;

    if (turn < 0 || !image_store_room(&work->store, work->tenant, limit, &room, work->err) ||
        !layer_begin(work->arena, &work->store, &draft, work->err))
        return false;

    OWNED_FD file =
        open(path_resolve(work->arena, draft.tree, ARCHIVE), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (file < 0)
        return fail_errno(work->err, "store the upload");

    struct image upload = {.name = arena_format(work->arena, UPLOAD_PREFIX "%s", work->asked.files_hash),
                           .tenant = work->tenant,
                           .kind = IMAGE_BUILT,
                           .layers = {&draft.id, 1, 0}};
    return copy_input(work, connection, file, room) && layer_commit(&work->store, &draft, work->err) &&
           image_save(work->arena, &work->store, &upload, IMAGE_REPLACE, limit, work->err);
}

/* Closing a socket with unread messages would reset it, and the answer would be lost. So the rest is read and
 * dropped, once the sender can add no more. */
void upload_receive(struct template_work *work, int connection)
{
    struct session_end end = {SESSION_DONE};
    string_list removed = {0};

    if (!store_upload(work, connection)) {
        end = (struct session_end){work->err->code == EDQUOT ? SESSION_OVER_LIMIT : SESSION_FAILED,
                                   .error = *work->err};
        image_store_close(&work->store);
        (void)!image_store_collect_garbage(work->arena, runtime_images(work->arena), &removed, work->err);
    }
    (void)shutdown(connection, SHUT_RD);
    while (recv(connection, &(char){0}, 1, MSG_DONTWAIT) > 0)
        continue;
    _exit(!session_send(connection, SESSION_END, &end, sizeof end));
}

static bool is_cached(const struct image *image)
{
    return text_starts_with(image->name, STEP_PREFIX) || text_starts_with(image->name, UPLOAD_PREFIX);
}

static bool is_part_of_another(const struct image *step, image_list images)
{
    FOR_EACH (image, images)
        if (step->layers.count > 0 && !is_cached(image) &&
            strings_contain(image->layers, step->layers.items[step->layers.count - 1]))
            return true;
    return false;
}

bool cache_prune(const struct template_work *work, const char *own, struct error *err)
{
    image_list images;

    if (builds_are_under_way(work, own))
        return true;
    if (!images_list(work->arena, &work->store, work->tenant, &images, err))
        return false;
    FOR_EACH (image, images)
        if (is_cached(image) && !is_part_of_another(image, images) &&
            !image_remove(&work->store, work->tenant, image->name, err) && err->code != ENOENT)
            return false;
    return true;
}
