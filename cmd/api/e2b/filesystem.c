/* E2B's Filesystem service, apart from its watches. */
#include "cmd/api/e2b/file_call.h"

#include "base/parts.h"
#include "base/text.h"
#include "cmd/api/e2b/file_json.h"
#include "cmd/api/e2b/held_body.h"
#include "cmd/api/e2b/routes.h"

#include <sys/param.h>

struct paths {
    const char *path, *destination;
    uint32_t depth;
};

#define FIELD(key, member, schema) MEMBER(struct paths, key, member, schema, OPTIONAL)
static const struct schema path_schema = {RPC_MESSAGE(struct paths, FIELD("path", path, &schema_string))};
static const struct schema move_schema = {RPC_MESSAGE(struct paths, FIELD("source", path, &schema_string),
                                                      FIELD("destination", destination, &schema_string))};
static const struct schema list_schema = {
    RPC_MESSAGE(struct paths, FIELD("path", path, &schema_string), FIELD("depth", depth, &rpc_u32))};

/* Runs the operation, and replies with the entry that it writes, if it writes one. */
static void reply_with_entry(struct file_call *call)
{
    struct arena *arena = call->rpc.request->arena;
    struct json_writer *writer = json_begin(arena, JSON_ONE_LINE);
    struct file_entry entry;
    bool has_ended = false;

    if (!file_call_ask(call) || !file_call_next(call, arena, &file_entry_schema, &entry, &has_ended) ||
        (!has_ended && !rpc_collect(&call->rpc, 0, NULL)))
        return;
    json_open_object(writer, NULL);
    if (!has_ended)
        entry_put(writer, "entry", &entry);
    json_close_object(writer);
    rpc_reply(&call->rpc, writer);
}

/* At E2B an empty path means the home directory. Here it does so only for looking, since it is most likely a
 * variable that was not set, and Remove would take it at its word. */
static void operate_on_path(struct request *request, const char *operation, const char *default_path)
{
    OWNED_FILE_CALL call = {.rpc.request = request};
    struct paths asked = {0};

    file_call_add_word(&call, operation);
    if (rpc_accept(&call.rpc, &path_schema, &asked) &&
        file_call_add_path(&call, text_is_empty(asked.path) ? default_path : asked.path))
        reply_with_entry(&call);
}

static void stat_path(struct request *request)
{
    operate_on_path(request, OPERATION_STAT, "~");
}

static void make_directory(struct request *request)
{
    operate_on_path(request, OPERATION_MKDIR, NULL);
}

static void remove_path(struct request *request)
{
    operate_on_path(request, OPERATION_REMOVE, NULL);
}

static void move_path(struct request *request)
{
    OWNED_FILE_CALL call = {.rpc.request = request};
    struct paths asked = {0};

    file_call_add_word(&call, OPERATION_MOVE);
    if (rpc_accept(&call.rpc, &move_schema, &asked) && file_call_add_path(&call, asked.path) &&
        file_call_add_path(&call, asked.destination))
        reply_with_entry(&call);
}

/* The reply is written an entry at a time, since a listing may be of any length. */
static bool list_entries(struct file_call *call, struct held_body *body)
{
    if (!held_body_add(body, part_of_text("{\"entries\":[")))
        return false;
    for (const char *separator = "";; separator = ",") {
        OWNED_ARENA arena = {0};
        struct file_entry entry;
        bool has_ended = false;

        if (!file_call_next(call, &arena, &file_entry_schema, &entry, &has_ended))
            return false;
        if (has_ended)
            return held_body_add(body, part_of_text("]}\n"));

        struct json_writer *writer = json_begin(&arena, JSON_ONE_LINE);
        entry_put(writer, NULL, &entry);
        if (!held_body_add(body, part_of_text(separator)) || !held_body_add(body, json_end(writer)))
            return false;
    }
}

static void list_directory(struct request *request)
{
    OWNED_FILE_CALL call = {.rpc.request = request};
    struct held_body body = {.request = request, .type = JSON_TYPE};
    struct paths asked = {0};

    file_call_add_word(&call, OPERATION_LIST);
    if (!rpc_accept(&call.rpc, &list_schema, &asked) ||
        !file_call_add_path(&call, text_is_empty(asked.path) ? "~" : asked.path))
        return;
    file_call_add_word(&call, arena_format(request->arena, "%u", MAX(asked.depth, 1)));
    if (file_call_ask(&call) && list_entries(&call, &body))
        held_body_end(&body);
}

#define SERVICE "/filesystem.Filesystem/"
const struct route filesystem_routes[] = {
    {"POST", SERVICE "Stat", .serve = stat_path},
    {"POST", SERVICE "MakeDir", .serve = make_directory},
    {"POST", SERVICE "Move", .serve = move_path},
    {"POST", SERVICE "ListDir", .serve = list_directory},
    {"POST", SERVICE "Remove", .serve = remove_path},
    {"POST", SERVICE "WatchDir", .serve = watch_directory},
    {"POST", SERVICE "CreateWatcher", .serve = watcher_create},
    {"POST", SERVICE "GetWatcherEvents", .serve = watcher_get_events},
    {"POST", SERVICE "RemoveWatcher", .serve = watcher_remove},
    {0},
};
