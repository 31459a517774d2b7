/* Writes a container's state as JSON, and validates container IDs. */
#include "spec/state.h"

#include "base/text.h"
#include "base/version.h"

#include <limits.h>
#include <string.h>

const struct name status_names[] = {
    {"creating", STATUS_CREATING}, {"created", STATUS_CREATED}, {"running", STATUS_RUNNING},
    {"paused", STATUS_PAUSED},     {"stopped", STATUS_STOPPED}, {0},
};

static void encode(const struct state *state, const char *key, bool as_runc_lists, struct json_writer *writer)
{
    json_open_object(writer, key);
    json_put_string(writer, "ociVersion", OCI_VERSION);
    json_put_string(writer, "id", state->id);
    if (as_runc_lists || state->pid != 0)
        json_put_i64(writer, "pid", state->pid);
    json_put_string(writer, "status", name_of(status_names, (int)state->status));
    json_put_string(writer, "bundle", state->bundle);
    if (as_runc_lists) {
        json_put_string(writer, "rootfs", state->rootfs);
        json_put_string(writer, "created", state->created);
    }
    if (state->annotations.count > 0)
        schema_encode(&schema_pairs, &state->annotations, "annotations", writer);
    if (as_runc_lists)
        json_put_string(writer, "owner", state->owner ? state->owner : "");
    json_close_object(writer);
}

void state_encode(const struct state *state, struct json_writer *writer)
{
    encode(state, NULL, true, writer);
}

struct bytes state_for_hooks(struct arena *arena, const struct state *state)
{
    struct json_writer *writer = json_begin(arena, JSON_ONE_LINE);

    encode(state, NULL, false, writer);
    return json_end(writer);
}

struct bytes state_for_seccomp_agent(struct arena *arena, const struct state *state, int64_t pid,
                                     const char *metadata)
{
    struct json_writer *writer = json_begin(arena, JSON_ONE_LINE);

    json_open_object(writer, NULL);
    json_put_string(writer, "ociVersion", OCI_VERSION);
    json_put_strings(writer, "fds", (string_list){(const char *[]){"seccompFd"}, 1, 0});
    json_put_i64(writer, "pid", pid);
    if (metadata)
        json_put_string(writer, "metadata", metadata);
    encode(state, "state", false, writer);
    json_close_object(writer);
    return json_end(writer);
}

/* The ID becomes the name of the container's state directory, so it must be a single, safe path component. */
bool container_id_check(const char *id, struct error *err)
{
    static const char allowed[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_+-.";

    if (!*id)
        return fail(err, "container id cannot be empty");
    if (id[strspn(id, allowed)] || text_equal(id, ".") || text_equal(id, "..") || strlen(id) > NAME_MAX)
        return fail(
            err, "invalid container ID format: use up to %d letters, digits, \"_\", \"+\", \"-\" and \".\"",
            NAME_MAX);
    return true;
}
