#include "cmd/api/mcp/message.h"

#include "base/needed.h"
#include "base/parts.h"
#include "base/version.h"

const char *id_text(struct arena *arena, const struct json *id)
{
    if (!id || id->type != JSON_STRING)
        return id && id->type == JSON_NUMBER ? id->text : NULL;

    struct json_writer *writer = json_begin(arena, JSON_ONE_LINE);
    json_put_string(writer, NULL, id->text);

    const struct bytes text = json_end(writer);
    return arena_strndup(arena, text.data, text.length - 1);
}

const char *text_of(const struct json *object, const char *key)
{
    const struct json *member = json_member(object, key);

    return member && member->type == JSON_STRING ? member->text : NULL;
}

void json_put_tree(struct json_writer *writer, const char *key, const struct json *value)
{
    const bool object = value->type == JSON_OBJECT;

    if (object || value->type == JSON_ARRAY) {
        (object ? json_open_object : json_open_array)(writer, key);
        for (const struct json *inner = value->first; inner; inner = inner->next)
            json_put_tree(writer, object ? inner->key : NULL, inner);
        (object ? json_close_object : json_close_array)(writer);
    } else if (value->type == JSON_BOOL) {
        json_put_bool(writer, key, value->truth);
    } else {
        (value->type == JSON_NUMBER ? json_put_number : json_put_string)(writer, key, value->text);
    }
}

const struct json *parse_own(struct arena *arena, const char *text)
{
    const struct json *root = NULL;
    struct error err;

    return needed(json_parse(arena, "own JSON", part_of_text(text), JSON_STRICT, &root, &err) ? (void *)root
                                                                                              : NULL);
}

void put_server_info(struct json_writer *writer, const char *key)
{
    json_open_object(writer, key);
    json_put_string(writer, "name", "runcage");
    json_put_string(writer, "version", RUNCAGE_VERSION);
    json_close_object(writer);
}

/* A failed write needs no handling here: if the client has gone, the end of its input comes next. */
static void end_message(const char *member, struct bytes value)
{
    (void)printf(",\"%s\":", member);
    json_print_text(stdout, value);
    (void)puts("}");
    (void)fflush(stdout);
}

static void answer(const char *id, const char *member, struct json_writer *writer)
{
    json_close_object(writer);
    (void)printf("{\"jsonrpc\":\"2.0\",\"id\":");
    json_print_text(stdout, part_of_text(id));
    end_message(member, json_end(writer));
}

struct json_writer *result_begin(struct arena *arena, const struct asker *asker, enum result_kind kind)
{
    struct json_writer *writer = json_begin(arena, JSON_ONE_LINE);

    json_open_object(writer, NULL);
    if (!asker->is_stateless)
        return writer;
    json_put_string(writer, "resultType", "complete");
    json_open_object(writer, "_meta");
    put_server_info(writer, META_PREFIX "serverInfo");
    json_close_object(writer);
    if (kind == CACHEABLE_RESULT) {
        json_put_u64(writer, "ttlMs", 0);
        json_put_string(writer, "cacheScope", "private");
    }
    return writer;
}

void result_send(const struct asker *asker, struct json_writer *writer)
{
    answer(asker->id, "result", writer);
}

void error_send(const char *id, enum rpc_error code, const char *message, const struct json *data)
{
    OWNED_ARENA arena = {0};
    struct json_writer *writer = json_begin(&arena, JSON_ONE_LINE);

    json_open_object(writer, NULL);
    json_put_i64(writer, "code", code);
    json_put_string(writer, "message", message);
    if (data)
        json_put_tree(writer, "data", data);
    answer(id, "error", writer);
}

void notification_send(const char *method, const char *params)
{
    (void)printf("{\"jsonrpc\":\"2.0\",\"method\":\"%s\"", method);
    end_message("params", part_of_text(params));
}
