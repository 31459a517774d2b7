#include "cmd/api/e2b/file_json.h"

#include "base/clock.h"
#include "base/path.h"

#include <inttypes.h>
#include <sys/param.h>
#include <sys/stat.h>

/* Protobuf's timestamps reach from the year 1 to 9999, and a client refuses a whole listing for one beyond.
 */
#define FIRST_SECOND INT64_C(-62135596800)
#define LAST_SECOND INT64_C(253402300799)

/* E2B's letters for the types are Go's. */
static const char *permissions_of(struct arena *arena, uint32_t mode)
{
    static const struct name letters[] = {
        {"d", S_IFDIR}, {"L", S_IFLNK}, {"p", S_IFIFO}, {"S", S_IFSOCK}, {"D", S_IFBLK}, {"Dc", S_IFCHR}, {0},
    };
    const char *type = name_of(letters, (int)(mode & S_IFMT));
    char bits[] = "rwxrwxrwx";

    for (size_t i = 0; bits[i]; i++)
        if (!(mode & S_IRUSR >> i))
            bits[i] = '-';
    return arena_format(arena, "%s%s", type ? type : "-", bits);
}

/* A link has its target's type and mode. Whatever is no directory is a file, also a FIFO or a link that
 * dangles, since the SDKs would drop an entry of another type from a listing. */
void entry_put(struct json_writer *writer, const char *key, const struct file_entry *entry)
{
    OWNED_ARENA arena = {0};
    const uint32_t mode = entry->target ? entry->target_mode : entry->mode;
    const struct timespec modified = {MAX(FIRST_SECOND, MIN(entry->modified_seconds, LAST_SECOND)),
                                      entry->modified_nanoseconds};

    json_open_object(writer, key);
    json_put_string(writer, "name", entry->path[1] ? path_leaf(entry->path) : "/");
    json_put_string(writer, "type", S_ISDIR(mode) ? "FILE_TYPE_DIRECTORY" : "FILE_TYPE_FILE");
    json_put_string(writer, "path", entry->path);
    json_put_string(writer, "size", arena_format(&arena, "%" PRIu64, MIN(entry->size, INT64_MAX)));
    json_put_u64(writer, "mode", mode & ACCESSPERMS);
    json_put_string(writer, "permissions", permissions_of(&arena, entry->mode));
    json_put_string(writer, "owner", entry->owner);
    json_put_string(writer, "group", entry->group);
    json_put_string(writer, "modifiedTime", clock_timestamp_at(modified).text);
    if (entry->link) {
        json_put_string(writer, "symlinkTarget", entry->target ? entry->target : entry->link);
        json_put_bool(writer, "isSymlink", true);
    }
    if (entry->metadata.count > 0)
        schema_encode(&schema_pairs, &entry->metadata, "metadata", writer);
    json_close_object(writer);
}

void event_put(struct json_writer *writer, const char *key, const struct file_event *event)
{
    static const struct name types[] = {
        {"EVENT_TYPE_CREATE", CHANGE_CREATE}, {"EVENT_TYPE_WRITE", CHANGE_WRITE},
        {"EVENT_TYPE_REMOVE", CHANGE_REMOVE}, {"EVENT_TYPE_RENAME", CHANGE_RENAME},
        {"EVENT_TYPE_CHMOD", CHANGE_CHMOD},   {0},
    };

    json_open_object(writer, key);
    json_put_string(writer, "name", event->name);
    json_put_string(writer, "type", name_of(types, (int)event->change));
    if (event->entry)
        entry_put(writer, "entry", event->entry);
    json_close_object(writer);
}
