/* Recognises Docker's volumes by the record that Docker keeps of each container. */
#include "libcontainer-c/admission/volumes/inquiry.h"

#include "base/path.h"
#include "base/text.h"
#include "libcontainer-c/audit/query.h"

#include <fcntl.h>

/* Returns NULL if it cannot be read. */
static const struct json *read_record(const struct inquiry *inquiry, struct arena *arena, const char *home,
                                      const char *name)
{
    const char *path = arena_format(arena, "%s/containers/%s/%s", home, inquiry->container_id, name);
    const struct json *record = NULL;
    struct bytes text;
    struct error unreadable;

    return file_read(arena, AT_FDCWD, path, JSON_MAX_BYTES, &text, &unreadable) &&
                   json_parse(arena, path, text, JSON_STRICT, &record, &unreadable)
               ? record
               : NULL;
}

/* Returns the container's mount that has this type, and this value under `key`; or NULL. The type matters
 * because a plain bind of a volume's directory has the type "bind", and is not a volume. */
static const struct json *find_mount(const struct json *record, const char *type, const char *key,
                                     const char *value)
{
    JSON_FOR_EACH (mount, json_member(record, "MountPoints"))
        if (text_equal(record_text(mount, "Type"), type) && text_equal(record_text(mount, key), value))
            return mount;
    return NULL;
}

/* A volume is the container's own only if it is anonymous, which the record shows by having no source name.
 * But `--volumes-from` copies another container's entries unchanged, so with that flag no volume counts as
 * its own. */
enum source_origin origin_in_docker(const struct inquiry *inquiry, const char *home, const char *volume)
{
    OWNED_ARENA arena = {0};
    const struct json *mount =
        find_mount(read_record(inquiry, &arena, home, "config.v2.json"), "volume", "Name", volume);

    if (!mount)
        return ORIGIN_HOST;
    if (!is_random_id(volume) || !text_is_empty(record_text(mount, "Spec.Source")))
        return ORIGIN_NAMED_VOLUME;

    const struct json *host_config = read_record(inquiry, &arena, home, "hostconfig.json");
    const struct json *lenders = json_member(host_config, "VolumesFrom");
    return host_config && (!lenders || json_is_empty(lenders)) ? ORIGIN_OWN_VOLUME : ORIGIN_NAMED_VOLUME;
}

bool is_docker_image(const struct inquiry *inquiry, const char *path)
{
    OWNED_ARENA arena = {0};
    const char *top = outermost_match(&arena, "**/overlay2/*/merged", path);
    const char *home = top ? path_clean(&arena, path_resolve(&arena, top, "../../..")) : NULL;

    return top && find_mount(read_record(inquiry, &arena, home, "config.v2.json"), "image", "Source", top);
}
