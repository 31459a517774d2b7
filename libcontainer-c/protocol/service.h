/* What the api program and the launcher say to each other, over SOCK_SEQPACKET sockets.
 *
 * The control channel is the api program's descriptor 3. The api program sends a `struct error` on it: an
 * empty one once it is confined, and another if it has to exit. The launcher sends a `struct api_client` for
 * each client, and shuts the channel to ask the api program to finish.
 *
 * Each client has a channel of its own, for `struct api_request` and `struct api_answer`. No request names a
 * caller: the launcher knows the caller by the channel, which it made when it accepted the connection. */
#pragma once

#include "spec/profile.h"

#include <sys/types.h>

enum { API_CONTROL_FD = 3 };

#define DEFAULT_BASE "default"

/* The api program and the launcher each hold at most this much for one uid. */
enum { MAX_TENANT_BYTES = 256 << 20 };
#define TOO_MUCH_HELD "the server holds too much of this user's requests and responses"
#define QUEUE_IS_FULL "too many executions are waiting"

/* The launcher never waits for the api program, and drops a channel that is full. A channel has room for this
 * many answers. */
enum { MAX_UNANSWERED = 32 };

/* Announces a new client to the api program, and comes with the client's channel. Under `serve`, the first
 * message on that channel is a byte with the client's socket. */
struct api_client {
    uid_t uid;
    bool turned_away; /* the uid has too many connections; the socket comes in place of a channel */
};

/* A client's own bytes are never in a request, only in its file. So they never enter the launcher's memory,
 * of which every warden starts with a copy. */
struct api_request {
    enum api_request_kind {
        API_EXECUTE, /* with a sealed file in memory, from task_pack */
        API_HEALTH,
        API_METRICS,
        /* API_CANCEL and API_DELIVERED get no answer of their own. */
        API_CANCEL,    /* if the request `id` is still unanswered, it gets ANSWER_CANCELLED */
        API_DELIVERED, /* the client has read the last answer, which no longer counts as held */
    } kind;
    uint32_t id;
    uint32_t base; /* which base to run on, as an index into the api program's arguments */
};

/* The launcher's answer to a request. It may come with a file in memory, which is the body of the
 * response. */
struct api_answer {
    enum api_answer_kind {
        ANSWER_DONE,
        ANSWER_MALFORMED,
        ANSWER_REFUSED, /* the profile refuses the task */
        ANSWER_BUSY,
        ANSWER_FAILED,
        ANSWER_UNHEALTHY,
        ANSWER_CANCELLED,
        ANSWER_TOOL_FACTS, /* unasked, with `tool_facts_schema` as JSON: when `mcp` starts, and on a reload */
    } kind;
    uint32_t id;
    enum sandbox_start { NO_SANDBOX, COLD_START, WARM_START } start;
    struct error error; /* what went wrong, if the answer comes without a file */
};

/* What the api program cannot find out for itself, and needs to describe the tool of `mcp`. */
struct tool_facts {
    string_list interpreters;  /* the programs among TOOL_INTERPRETERS that the base has */
    string_list allowed_hosts; /* the profile's network.allow */
    pair_list limits;          /* the limits that the profile sets, by key, as text */
};

#define TOOL_INTERPRETERS "python3", "node", "sh"

extern const struct schema tool_facts_schema;

/* Sends one message, and `file` unless it is -1. A failure ends the channel for both sides. */
void service_send(int channel, const void *message, size_t size, int file);
