#include "cmd/api/mcp/methods.h"

#include "base/needed.h"
#include "base/text.h"
#include "cmd/api/mcp/run_code.h"
#include "cmd/api/mcp/session_tools.h"

#include <stdlib.h>
#include <string.h>

#define REVISION_WITHOUT_LINKS "2024-11-05"
#define TOOLS_CHANGED "notifications/tools/list_changed"
#define SUBSCRIPTION_META "\"_meta\":{\"" META_PREFIX "subscriptionId\":%s}"

/* The newest first. 2025-03-26 is absent because it alone demands batches. */
static const char *const revisions[] = {STATELESS_REVISION, "2025-11-25", "2025-06-18",
                                        REVISION_WITHOUT_LINKS};

struct rpc_request {
    struct mcp_peer *peer;
    struct arena *arena;
    struct asker asker;
    const struct json *params; /* may be NULL */
};

static void put_capabilities(struct arena *arena, struct json_writer *writer)
{
    json_put_tree(writer, "capabilities",
                  parse_own(arena, JSON_TEXT({"tools" : {"listChanged" : true}, "resources" : {}})));
}

static void initialize(const struct rpc_request *request)
{
    struct json_writer *writer = result_begin(request->arena, &request->asker, PLAIN_RESULT);

    request->peer->revision = revisions[1];
    for (size_t i = 1; i < COUNT_OF(revisions); i++)
        if (text_equal(revisions[i], text_of(request->params, "protocolVersion")))
            request->peer->revision = revisions[i];
    json_put_string(writer, "protocolVersion", request->peer->revision);
    put_capabilities(request->arena, writer);
    put_server_info(writer, "serverInfo");
    result_send(&request->asker, writer);
}

static void discover(const struct rpc_request *request)
{
    const struct asker asker = {request->asker.id, .is_stateless = true};
    struct json_writer *writer = result_begin(request->arena, &asker, CACHEABLE_RESULT);

    json_put_strings(writer, "supportedVersions", STRINGS_OF(revisions));
    put_capabilities(request->arena, writer);
    result_send(&asker, writer);
}

static void ping(const struct rpc_request *request)
{
    result_send(&request->asker, result_begin(request->arena, &request->asker, PLAIN_RESULT));
}

static void list_tools(const struct rpc_request *request)
{
    const struct tool_facts *facts = request->peer->calls.facts;
    struct json_writer *writer = result_begin(request->arena, &request->asker, CACHEABLE_RESULT);

    json_open_array(writer, "tools");
    (facts->is_session ? session_tools_describe : run_code_describe)(facts, writer);
    json_close_array(writer);
    result_send(&request->asker, writer);
}

/* Bad arguments are a result and not an error of the protocol, so that the model gets to see them. */
static void call_tool(const struct rpc_request *request)
{
    struct calls *calls = &request->peer->calls;
    const bool is_session = calls->facts->is_session;
    const struct json *arguments = json_member(request->params, "arguments");
    const char *name = text_of(request->params, "name");
    const struct session_tool *tool = is_session ? session_tool_named(calls->facts, name) : NULL;
    OWNED_REPLY refusal = {0};
    struct error err;

    if (is_session ? !tool : !text_equal(name, RUN_CODE)) {
        error_send(request->asker.id, INVALID_PARAMS,
                   is_session ? "there is no such tool" : "the only tool is " RUN_CODE, NULL);
    } else if (tool ? !session_tool_call(tool, calls, &request->asker, request->arena, arguments, &err)
                    : !run_code_call(calls, &request->asker, arguments, &err)) {
        reply_fail(&refusal, err.message);
        reply_send(&refusal, &request->asker, false);
    }
}

static void list_resources(const struct rpc_request *request)
{
    resources_list(&request->asker, text_of(request->params, "cursor"));
}

static void list_templates(const struct rpc_request *request)
{
    struct json_writer *writer = result_begin(request->arena, &request->asker, CACHEABLE_RESULT);

    json_put_strings(writer, "resourceTemplates", (string_list){0});
    result_send(&request->asker, writer);
}

static void read_resource(const struct rpc_request *request)
{
    const char *uri = text_of(request->params, "uri");

    if (uri)
        resources_read(&request->asker, uri);
    else
        error_send(request->asker.id, INVALID_PARAMS, "\"uri\" must be a string", NULL);
}

/* A subscription is a request that stays open until the client cancels it. */
static void subscribe(const struct rpc_request *request)
{
    const struct json *wanted =
        json_member(json_member(request->params, "notifications"), "toolsListChanged");
    const bool wants_tools = wanted && wanted->type == JSON_BOOL && wanted->truth;
    char **listeners = request->peer->listeners;
    size_t slot = 0;

    while (slot < MAX_LISTENERS && listeners[slot])
        slot++;
    if (slot == MAX_LISTENERS) {
        error_send(request->asker.id, INVALID_REQUEST, "too many subscriptions are open", NULL);
        return;
    }
    if (wants_tools)
        listeners[slot] = needed(strdup(request->asker.id));
    notification_send("notifications/subscriptions/acknowledged",
                      arena_format(request->arena, "{" SUBSCRIPTION_META ",\"notifications\":{%s}}",
                                   request->asker.id, wants_tools ? "\"toolsListChanged\":true" : ""));
}

void methods_tell_of_new_tools(const struct mcp_peer *peer)
{
    OWNED_ARENA arena = {0};

    if (peer->revision)
        notification_send(TOOLS_CHANGED, "{}");
    FOR_EACH_IN_ARRAY (id, peer->listeners)
        if (*id)
            notification_send(TOOLS_CHANGED, arena_format(&arena, "{" SUBSCRIPTION_META "}", *id));
}

static void cancel(struct mcp_peer *peer, const char *id)
{
    calls_cancel(&peer->calls, id);
    FOR_EACH_IN_ARRAY (listener, peer->listeners) {
        if (text_equal(*listener, id)) {
            free(*listener);
            *listener = NULL;
        }
    }
}

static void refuse_revision(const struct rpc_request *request, const char *requested)
{
    struct json_writer *writer = json_begin(request->arena, JSON_ONE_LINE);

    json_open_object(writer, NULL);
    json_put_strings(writer, "supported", STRINGS_OF(revisions));
    json_put_string(writer, "requested", arena_format(request->arena, "%.64s", requested));
    json_close_object(writer);
    error_send(request->asker.id, UNSUPPORTED_REVISION, "Unsupported protocol version",
               parse_own(request->arena, json_end(writer).data));
}

static void answer_request(struct rpc_request *request, const char *method)
{
    static const struct {
        const char *name;
        void (*answer)(const struct rpc_request *request);
    } methods[] = {
        {"initialize", initialize},
        {"server/discover", discover},
        {"ping", ping},
        {"tools/list", list_tools},
        {"tools/call", call_tool},
        {"resources/list", list_resources},
        {"resources/templates/list", list_templates},
        {"resources/read", read_resource},
        {"subscriptions/listen", subscribe},
    };
    const struct json *meta = json_member(request->params, "_meta");
    const char *named = text_of(meta, META_PREFIX "protocolVersion");
    const char *revision = named ? named : request->peer->revision;

    if (named && !strings_contain(STRINGS_OF(revisions), named)) {
        refuse_revision(request, named);
        return;
    }
    request->asker.progress_token = id_text(request->arena, json_member(meta, "progressToken"));
    request->asker.is_stateless = text_equal(revision, STATELESS_REVISION);
    request->asker.lacks_links = text_equal(revision, REVISION_WITHOUT_LINKS);
    FOR_EACH_IN_ARRAY (known, methods) {
        if (text_equal(known->name, method)) {
            known->answer(request);
            return;
        }
    }
    error_send(request->asker.id, NO_SUCH_METHOD, "there is no such method", NULL);
}

void methods_take(struct mcp_peer *peer, struct arena *arena, const struct json *message)
{
    const char *id = id_text(arena, json_member(message, "id"));
    struct rpc_request request = {peer, arena, {.id = id}, json_member(message, "params")};
    const char *method = text_of(message, "method");
    const char *cancelled = id_text(arena, json_member(request.params, "requestId"));

    if (!method || !text_equal(text_of(message, "jsonrpc"), "2.0") || (json_member(message, "id") && !id))
        error_send(id ? id : "null", INVALID_REQUEST, "expected one request of JSON-RPC 2.0", NULL);
    else if (id)
        answer_request(&request, method);
    else if (text_equal(method, "notifications/cancelled") && cancelled)
        cancel(peer, cancelled);
}
