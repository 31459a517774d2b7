#include "libcontainer-c/protocol/snapshot.h"

#include "base/text.h"

#include <string.h>

#define FIRST_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

#define SUMMARY(key, member, schema) MEMBER(struct snapshot_summary, key, member, schema, OPTIONAL)
const struct schema snapshot_summary_schema = {
    OBJECT_OF(struct snapshot_summary, SUMMARY("name", name, &schema_string),
              SUMMARY("digest", digest, &schema_string), SUMMARY("sandbox", sandbox, &schema_string),
              SUMMARY("createdMs", created_ms, &schema_u64)),
};
const struct schema snapshot_list_schema = {CODEC(list, snapshot_list), .item = &snapshot_summary_schema};

bool snapshot_name_check(const char *name, struct error *err)
{
    if (strspn(name, FIRST_CHARACTERS) == 0 || name[strspn(name, FIRST_CHARACTERS "._-:/")] ||
        strlen(name) > MAX_SNAPSHOT_NAME)
        return fail(
            err,
            "a snapshot's name is up to %d letters, digits, \".\", \"_\", \"-\", \":\" and \"/\", and "
            "starts with a letter or a digit",
            MAX_SNAPSHOT_NAME);
    return !text_starts_with(name, PARKED_PREFIX) ||
           fail(err, "names that start with \"" PARKED_PREFIX "\" are kept for paused sandboxes");
}
