/* Reads and writes the records of images, and keeps each owner within its limit. */
#include "libcontainer-c/storage/image_records.h"

#include "base/clock.h"
#include "base/digest.h"
#include "base/draft.h"
#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "libcontainer-c/storage/image_locks.h"
#include "spec/image_reference.h"
#include "spec/profile.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

enum { MAX_RECORD_BYTES = 256 << 10 };

static const struct name kinds[] = {{"pulled", IMAGE_PULLED},
                                    {"imported", IMAGE_IMPORTED},
                                    {"snapshot", IMAGE_SNAPSHOT},
                                    {"built", IMAGE_BUILT},
                                    {0}};
static const struct name bottoms[] = {
    {"nothing", BOTTOM_NOTHING}, {"hostBase", BOTTOM_HOST_BASE}, {"rootfs", BOTTOM_ROOTFS}, {0}};

#define FIELD(...) MEMBER(struct image, __VA_ARGS__)
static const struct schema image_schema = {OBJECT_OF(
    struct image, FIELD("name", name, &schema_string, REQUIRED),
    FIELD("tenant", tenant, &schema_string, OPTIONAL), FIELD("kind", kind, ENUM_OF(kinds), REQUIRED),
    FIELD("digest", digest, &schema_string, REQUIRED), FIELD("createdMs", created_ms, &schema_u64, REQUIRED),
    FIELD("bottom", bottom, ENUM_OF(bottoms), REQUIRED), FIELD("rootfs", rootfs, &schema_string, OPTIONAL),
    FIELD("layers", layers, &schema_strings, OPTIONAL), FIELD("env", env, &schema_strings, OPTIONAL),
    FIELD("workdir", workdir, &schema_string, OPTIONAL), FIELD("user", user, &schema_string, OPTIONAL),
    FIELD("projectLayers", project_layers, &schema_strings, OPTIONAL),
    FIELD("sandbox", sandbox, &schema_string, OPTIONAL),
    FIELD("details", details, &schema_string, OPTIONAL))};

const char *image_kind_name(enum image_kind kind)
{
    return name_of(kinds, (int)kind);
}

static const char *owner_directory(struct arena *arena, const struct image_store *store, const char *tenant)
{
    return arena_format(arena, "%s/records/%s", store->path,
                        tenant ? digest_of(tenant, strlen(tenant)).hex : "operator");
}

static const char *record_path(struct arena *arena, const struct image_store *store, const char *tenant,
                               const char *name)
{
    return arena_format(arena, "%s/%s.json", owner_directory(arena, store, tenant),
                        digest_of(name, strlen(name)).hex);
}

int image_owner_lock(const struct image_store *store, const char *tenant, struct error *err)
{
    OWNED_ARENA arena = {0};
    const char *path = owner_directory(&arena, store, tenant);

    if (!directory_make(path, 0700, err))
        return -1;

    OWNED_FD directory = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return directory >= 0 && fd_lock(directory, LOCK_EX) ? fd_take(&directory)
                                                         : fail_fd_errno(err, "lock %s", path);
}

static bool read_record(struct arena *arena, const char *path, struct image *image, struct error *err)
{
    OWNED_ARENA scratch = {0};
    struct bytes text;

    return file_read(&scratch, AT_FDCWD, path, MAX_RECORD_BYTES, &text, err) &&
           schema_parse(arena, path, text, &image_schema, image, err);
}

static bool no_such_image(const char *name, struct error *err)
{
    fail(err, "there is no image \"%.*s\"", MAX_IMAGE_NAME, name);
    err->code = ENOENT;
    return false;
}

/* Returns the path of the owner's record that `name` stands for, or NULL with the code ENOENT if there is
 * none. */
static const char *locate(struct arena *arena, const struct image_store *store, const char *tenant,
                          const char *name, struct error *err)
{
    struct image_reference reference;
    const char *path = record_path(arena, store, tenant, name);

    if (access(path, F_OK) < 0 && errno == ENOENT && image_reference_parse(arena, name, &reference, err))
        path = record_path(arena, store, tenant, reference.full);
    if (access(path, F_OK) == 0)
        return path;
    (void)(errno == ENOENT ? no_such_image(name, err) : fail_errno(err, "find %s", path));
    return NULL;
}

static bool hold_layers(struct arena *arena, const struct image_store *store, int locked, struct image *image,
                        struct error *err)
{
    const string_list layers = layer_set_of(arena, (image_list){image, 1, 0});

    FOR_EACH (id, layers)
        if (!hold_stored_layer(store, locked, *id, err)) {
            err->code = err->code == ENOENT ? EIO : err->code;
            return fail_within(err, "image \"%s\"", image->name);
        }
    return true;
}

bool image_find(struct arena *arena, const struct image_store *store, const char *tenant, const char *name,
                struct image *image, struct error *err)
{
    OWNED_FD locked = image_store_lock(store, LOCK_SH, err);

    if (locked < 0)
        return false;

    const char *path = locate(arena, store, tenant, name, err);
    if (!path && tenant && err->code == ENOENT)
        path = locate(arena, store, NULL, name, err);
    if (!path || !read_record(arena, path, image, err))
        return false;

    /* A snapshot has whatever its sandbox was working on, so not even the operator's are shared. */
    if (tenant && !image->tenant && image->kind == IMAGE_SNAPSHOT)
        return no_such_image(name, err);
    return hold_layers(arena, store, locked, image, err);
}

static int newest_first(const void *a, const void *b)
{
    const struct image *first = a, *second = b;

    if (first->created_ms != second->created_ms)
        return first->created_ms > second->created_ms ? -1 : 1;
    return strcmp(first->name, second->name);
}

/* A reader need not lock the store, so a record may vanish under it. */
static bool add_records(struct arena *arena, const char *directory, image_list *images, struct error *err)
{
    string_list names;

    if (!directory_list(arena, AT_FDCWD, directory, LIST_ALL, &names, err))
        return err->code == ENOENT;
    FOR_EACH (name, names) {
        struct image image;

        if (!text_ends_with(*name, ".json"))
            continue;
        if (read_record(arena, path_resolve(arena, directory, *name), &image, err))
            LIST_PUSH(arena, *images, image);
        else if (err->code != ENOENT)
            return false;
    }
    return true;
}

static bool sort_images(image_list images)
{
    if (images.count > 1)
        qsort(images.items, images.count, sizeof *images.items, newest_first);
    return true;
}

bool images_list(struct arena *arena, const struct image_store *store, const char *tenant, image_list *images,
                 struct error *err)
{
    *images = (image_list){0};
    return add_records(arena, owner_directory(arena, store, tenant), images, err) && sort_images(*images);
}

bool images_list_all(struct arena *arena, const struct image_store *store, image_list *images,
                     struct error *err)
{
    const char *records = path_resolve(arena, store->path, "records");
    string_list owners;

    *images = (image_list){0};
    if (!directory_list(arena, AT_FDCWD, records, LIST_DIRECTORIES, &owners, err))
        return false;
    FOR_EACH (owner, owners)
        if (!add_records(arena, path_resolve(arena, records, *owner), images, err))
            return false;
    return sort_images(*images);
}

static int compare_ids(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

string_list layer_set_of(struct arena *arena, image_list images)
{
    string_list all = {0}, set = {0};

    FOR_EACH (image, images) {
        LIST_PUSH_ALL(arena, all, image->layers);
        LIST_PUSH_ALL(arena, all, image->project_layers);
    }
    if (all.count > 1)
        qsort(all.items, all.count, sizeof *all.items, compare_ids);
    FOR_EACH (id, all)
        if (id == all.items || !text_equal(id[-1], *id))
            LIST_PUSH(arena, set, *id);
    return set;
}

bool layer_set_has(string_list set, const char *id)
{
    return set.count > 0 && bsearch(&id, set.items, set.count, sizeof *set.items, compare_ids);
}

/* What an owner is charged for `images`. */
static bool measure(struct arena *arena, const struct image_store *store, const char *tenant,
                    image_list images, uint64_t *total, struct error *err)
{
    image_list operators = {0};

    if (tenant && !images_list(arena, store, NULL, &operators, err))
        return false;

    const string_list own = layer_set_of(arena, images), free = layer_set_of(arena, operators);
    *total = 0;
    FOR_EACH (id, own) {
        uint64_t bytes = 0;

        if (!layer_set_has(free, *id) && !layer_size(store, *id, &bytes, err))
            return false;
        *total += bytes;
    }
    return true;
}

bool image_store_room(const struct image_store *store, const char *tenant, uint64_t storage_limit,
                      uint64_t *room, struct error *err)
{
    OWNED_ARENA arena = {0};
    image_list images;
    uint64_t kept;

    *room = NO_LIMIT;
    if (storage_limit == NO_LIMIT)
        return true;

    OWNED_FD locked = image_store_lock(store, LOCK_SH, err);
    if (locked < 0 || !images_list(&arena, store, tenant, &images, err) ||
        !measure(&arena, store, tenant, images, &kept, err))
        return false;
    *room = kept < storage_limit ? storage_limit - kept : 0;
    return true;
}

static bool check_limits(struct arena *arena, const struct image_store *store, const struct image *image,
                         uint64_t storage_limit, struct error *err)
{
    image_list before, after = {0};
    uint64_t kept = 0;

    if (!images_list(arena, store, image->tenant, &before, err))
        return false;
    FOR_EACH (other, before)
        if (!text_equal(other->name, image->name))
            LIST_PUSH(arena, after, *other);
    LIST_PUSH(arena, after, *image);
    if (storage_limit != NO_LIMIT && !measure(arena, store, image->tenant, after, &kept, err))
        return false;
    if (image->tenant && after.count > MAX_TENANT_IMAGES)
        fail(err, "a tenant may keep %d snapshots and images: remove one first", MAX_TENANT_IMAGES);
    else if (kept > storage_limit)
        fail(err, "snapshots and images would take %.1f MiB, and limits.storage is %s: remove some first",
             (double)kept / (1 << 20), quantity_format(storage_limit, UNIT_BYTES).text);
    else
        return true;
    err->code = EDQUOT;
    return false;
}

static const char *digest_from_layers(struct arena *arena, const struct image *image)
{
    struct image content = *image;

    content.name = content.digest = "";
    content.tenant = content.sandbox = NULL;
    content.created_ms = 0;

    const struct bytes text = schema_format(arena, &image_schema, &content);
    return arena_format(arena, "sha256:%s", digest_of(text.data, text.length).hex);
}

static bool sync_directory(const char *path)
{
    OWNED_FD directory = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    return directory >= 0 && fsync(directory) == 0;
}

/* The caller has the store to itself, so a draft that is there already is a killed writer's. */
static bool write_record(struct arena *arena, const char *path, struct bytes text, struct error *err)
{
    const char *parent = path_parent(arena, path);

    if (!directory_make(parent, 0700, err))
        return false;

    OWNED_FD directory = open(parent, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    OWNED_DRAFT draft = draft_in(directory, "record");
    return (directory >= 0 && (unlinkat(directory, draft.name, 0) == 0 || errno == ENOENT) &&
            draft_create_file(&draft, 0600) && fd_write_all(draft.fd, text.data, text.length) &&
            fsync(draft.fd) == 0 && draft_publish(&draft, path_leaf(path), true) && fsync(directory) == 0 &&
            sync_directory(path_parent(arena, parent))) ||
           fail_errno(err, "write the image's record");
}

bool image_name_check(const char *name, struct error *err)
{
    return (name[0] && strlen(name) <= MAX_IMAGE_NAME && text_is_printable(name)) ||
           fail(err, "an image's name must be 1 to %d bytes of printable text", MAX_IMAGE_NAME);
}

bool image_save(struct arena *arena, const struct image_store *store, struct image *image,
                enum image_naming naming, uint64_t storage_limit, struct error *err)
{
    OWNED_ARENA scratch = {0};
    struct image read_back;

    if (!image_name_check(image->name, err))
        return false;
    if (image->layers.count > MAX_IMAGE_LAYERS || image->project_layers.count > MAX_IMAGE_LAYERS)
        return fail(err, "an image may have at most %d layers", MAX_IMAGE_LAYERS);
    image->digest = image->digest ? image->digest : digest_from_layers(arena, image);
    image->created_ms = image->created_ms ? image->created_ms : calendar_now_ms();

    /* A record that could not be read again would stop every owner's garbage from being collected. */
    const struct bytes text = schema_format(&scratch, &image_schema, image);
    if (text.length > MAX_RECORD_BYTES)
        return fail(err, "the image's variables and settings take more than %d KiB", MAX_RECORD_BYTES >> 10);
    if (!schema_parse(&scratch, image->name, text, &image_schema, &read_back, err))
        return false;

    const char *path = record_path(&scratch, store, image->tenant, image->name);
    OWNED_FD locked = image_store_lock(store, LOCK_EX, err);
    if (locked >= 0 && naming == IMAGE_NEW && access(path, F_OK) == 0) {
        fail(err, "the name \"%s\" is taken", image->name);
        err->code = EEXIST;
        return false;
    }
    return locked >= 0 && check_limits(&scratch, store, image, storage_limit, err) &&
           hold_layers(&scratch, store, locked, image, err) && write_record(&scratch, path, text, err);
}

/* The removal is synced before any layer can go, so that a power failure brings back no record without its
 * layers. */
bool image_record_remove(const struct image_store *store, const char *tenant, const char *name,
                         struct error *err)
{
    OWNED_ARENA arena = {0};
    OWNED_FD locked = image_store_lock(store, LOCK_EX, err);
    const char *path = locked < 0 ? NULL : locate(&arena, store, tenant, name, err);

    return path && ((unlink(path) == 0 && sync_directory(path_parent(&arena, path))) ||
                    fail_errno(err, "remove %s", path));
}
