/* Watches of a directory: as a stream, or as a watcher that its client polls. A watcher is a detached
 * operation, whose tag is its ID and whose events wait in the warden. So it outlasts the api program. */
#include "cmd/api/e2b/file_call.h"

#include "base/clock.h"
#include "base/digest.h"
#include "base/parts.h"
#include "base/text.h"
#include "cmd/api/e2b/file_json.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/random.h>

#define WATCHER_PREFIX "watcher-"
#define LOST_EVENTS "the watcher was not asked for its events in time, and some are lost"

enum {
    MAX_WATCHER_ID_BYTES = 64,
    MAX_EVENTS_BYTES = 4 << 20,
    REST_OF_LINE_MS = 10,
    MAX_POLLS_FOR_REST = 500
};

struct watch {
    const char *path;
    bool recursive, entries, network;
};

#define FIELD(key, member, schema) MEMBER(struct watch, key, member, schema, OPTIONAL)
static const struct schema watch_schema = {RPC_MESSAGE(
    struct watch, FIELD("path", path, &schema_string), FIELD("recursive", recursive, &schema_bool),
    FIELD("includeEntry", entries, &schema_bool), FIELD("allowNetworkMounts", network, &schema_bool))};

struct watcher {
    const char *id;
};

static const struct schema watcher_schema = {
    RPC_MESSAGE(struct watcher, MEMBER(struct watcher, "watcherId", id, &schema_string, REQUIRED))};

/* Returns once the watch is in place. With a `tag`, it is detached. */
static bool start_watch(struct file_call *call, const char *tag)
{
    struct rpc *rpc = &call->rpc;
    struct watch asked = {0};
    struct file_event first;
    bool has_ended = false;

    file_call_add_word(call, OPERATION_WATCH);
    if (!rpc_accept(rpc, &watch_schema, &asked) ||
        !file_call_add_path(call, text_is_empty(asked.path) ? "~" : asked.path))
        return false;
    if (asked.recursive)
        file_call_add_word(call, OPTION_RECURSIVE);
    if (asked.entries)
        file_call_add_word(call, OPTION_ENTRIES);
    if (asked.network)
        file_call_add_word(call, OPTION_NETWORK);

    struct session_request question = operation_request(call->words, rpc->user);
    question.tag = tag;
    question.detached = tag != NULL;
    return rpc_ask(rpc, &question) &&
           file_call_next(call, rpc->request->arena, &file_event_schema, &first, &has_ended) &&
           ((!has_ended && first.change == CHANGE_STARTED) ||
            rpc_fail(rpc, RPC_INTERNAL, "the watch did not start"));
}

static bool stream_next_change(struct file_call *call)
{
    OWNED_ARENA arena = {0};
    struct file_event event;
    bool has_ended = false;

    if (!file_call_next(call, &arena, &file_event_schema, &event, &has_ended))
        return false;
    if (has_ended || event.change == CHANGE_STARTED)
        return rpc_fail(&call->rpc, RPC_INTERNAL, "the watch has broken down");

    struct json_writer *writer = json_begin(&arena, JSON_ONE_LINE);
    json_open_object(writer, NULL);
    event_put(writer, "filesystem", &event);
    json_close_object(writer);
    return rpc_send(&call->rpc, json_end(writer));
}

void watch_directory(struct request *request)
{
    OWNED_FILE_CALL call = {.rpc = {.request = request, .streams = true, .keepalive = "{\"keepalive\":{}}"}};

    if (start_watch(&call, NULL) && rpc_send(&call.rpc, part_of_text("{\"start\":{}}")))
        while (stream_next_change(&call))
            continue;
}

void watcher_create(struct request *request)
{
    OWNED_FILE_CALL call = {.rpc.request = request};
    uint8_t random[16];

    if (getrandom(random, sizeof random, 0) != sizeof random) {
        rpc_fail(&call.rpc, RPC_INTERNAL, "there are no random bytes for the watcher's ID");
        return;
    }

    const char *id =
        arena_format(request->arena, WATCHER_PREFIX "%.24s", digest_of(random, sizeof random).hex);
    if (!start_watch(&call, id))
        return;

    /* The warden keeps events only while no connection takes them, so this one must go before the client
     * acts. */
    struct json_writer *writer = json_begin(request->arena, JSON_ONE_LINE);
    rpc_close(&call.rpc);
    json_open_object(writer, NULL);
    json_put_string(writer, "watcherId", id);
    json_close_object(writer);
    rpc_reply(&call.rpc, writer);
}

static bool no_such_watcher(struct rpc *rpc, const char *id)
{
    return rpc_fail(rpc, RPC_NOT_FOUND, "there is no watcher \"%.80s\"", id);
}

/* The prefix keeps these calls away from a command that has a tag. */
static bool accept_watcher(struct rpc *rpc, struct session_request *question)
{
    struct watcher asked = {0};

    if (!rpc_accept(rpc, &watcher_schema, &asked))
        return false;
    question->tag = asked.id;
    return (text_starts_with(asked.id, WATCHER_PREFIX) && strlen(asked.id) <= MAX_WATCHER_ID_BYTES) ||
           no_such_watcher(rpc, asked.id);
}

/* Adds what waits in the warden to `text`. A watcher that was removed is known there for a while yet. */
static bool take_waiting(struct rpc *rpc, const struct session_request *question,
                         struct session_message *message, byte_list *text)
{
    const struct session_end *end = &message->end;

    if (!rpc_ask(rpc, question))
        return false;
    do {
        if (!rpc_receive(rpc, message))
            return false;
        if (text->count > MAX_EVENTS_BYTES)
            return rpc_fail(rpc, RPC_RESOURCE_EXHAUSTED, LOST_EVENTS);
        if (message->kind == SESSION_STDOUT)
            bytes_append(rpc->request->arena, text, message->payload.data, message->payload.length);
    } while (message->kind != SESSION_END);

    if (end->status == SESSION_NO_PROCESS ||
        (end->status == SESSION_OPERATION && end->error.code == ECANCELED))
        return no_such_watcher(rpc, question->tag);
    if (end->status != SESSION_DONE)
        return rpc_fail_with_end(rpc, end);
    return end->dropped_bytes == 0 || rpc_fail(rpc, RPC_RESOURCE_EXHAUSTED, LOST_EVENTS);
}

/* The warden may hold only the start of the last event. That is taken now, so this call must get the rest. */
static bool take_whole_events(struct rpc *rpc, const struct session_request *question, byte_list *text)
{
    struct session_message *message = arena_alloc(rpc->request->arena, 1, sizeof *message);

    for (int polls = 0; polls < MAX_POLLS_FOR_REST; polls++) {
        if (!take_waiting(rpc, question, message, text))
            return false;
        if (text->count == 0 || text->items[text->count - 1] == '\n')
            return true;
        if (request_wait(rpc->request, -1, 0, clock_now_ms() + REST_OF_LINE_MS) == WAIT_ABANDONED ||
            !rpc_reconnect(rpc))
            return false;
    }
    return rpc_fail(rpc, RPC_INTERNAL, "the watcher has stopped in the middle of an event");
}

static void reply_with_events(struct rpc *rpc, char *text)
{
    struct json_writer *writer = json_begin(rpc->request->arena, JSON_ONE_LINE);
    struct error err = {.message = "the watch started twice"};

    json_open_object(writer, NULL);
    json_open_array(writer, "events");
    while (!text_is_empty(text)) {
        OWNED_ARENA arena = {0};
        struct file_event event;

        if (!schema_parse(&arena, "the sandbox's answer", part_of_text(strsep(&text, "\n")),
                          &file_event_schema, &event, &err) ||
            event.change == CHANGE_STARTED) {
            rpc_fail(rpc, RPC_INTERNAL, "%s", err.message);
            return;
        }
        event_put(writer, NULL, &event);
    }
    json_close_array(writer);
    json_close_object(writer);
    rpc_reply(rpc, writer);
}

void watcher_get_events(struct request *request)
{
    OWNED_RPC rpc = {.request = request};
    struct session_request question = {.ask = ASK_TAKE_OUTPUT};
    byte_list text = {0};

    if (accept_watcher(&rpc, &question) && take_whole_events(&rpc, &question, &text))
        reply_with_events(&rpc, text.items);
}

/* Attaching to the watcher waits for its end, so that the client's next call finds it gone. */
void watcher_remove(struct request *request)
{
    OWNED_RPC rpc = {.request = request};
    struct session_request question = {.ask = ASK_SIGNAL, .number = SIGKILL};

    if (!accept_watcher(&rpc, &question) || !rpc_call(&rpc, &question, 0, NULL))
        return;

    struct session_message *message = arena_alloc(request->arena, 1, sizeof *message);
    if (!rpc_reconnect(&rpc) ||
        !rpc_ask(&rpc, &(struct session_request){.ask = ASK_ATTACH, .tag = question.tag}))
        return;
    do
        if (!rpc_receive(&rpc, message))
            return;
    while (message->kind != SESSION_END);
    rpc_reply(&rpc, NULL);
}
