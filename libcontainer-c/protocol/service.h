/* What the api program and the launcher say to each other, over SOCK_SEQPACKET sockets.
 *
 * The control channel is the api program's descriptor 3. The api program sends a `struct error` on it: an
 * empty one once it is confined, and another if it has to exit. The launcher sends a `struct api_client` for
 * each client, and shuts the channel to ask the api program to finish.
 *
 * Each client has a channel of its own, for `struct api_request` and `struct api_answer`. No request names a
 * caller. The launcher works that out for each request from the credential that comes with it or, on the Unix
 * socket, from the uid that it noted when it accepted the connection. It may close a channel at any time, and
 * then shuts the client's socket too. */
#pragma once

#include "libcontainer-c/protocol/session_record.h"

#include <sys/types.h>

/* With TLS, the api program also starts with the two PEM files open. It reads and closes them before it takes
 * a client. The launcher only opens them, so the private key never is in its memory. */
enum { API_CONTROL_FD = 3, API_CERTIFICATE_FD, API_PRIVATE_KEY_FD };

/* The launcher starts "runcage-api serve SETTINGS", with these as JSON. */
struct api_settings {
    uint64_t timeout_ms; /* how long a client has to send a request, and to read the response */
    string_list bases;   /* their names, the default one's first */
    const char *domain;  /* NAME or NAME:PORT, under which PORT-ID.NAME is a sandbox's port */
    bool tls;            /* clients that come over TCP speak TLS */
    bool behind_proxy;
};

#define DEFAULT_BASE "default"

/* The api program and the launcher each hold at most this much for one tenant. */
enum { MAX_TENANT_BYTES = 256 << 20 };
#define TOO_MUCH_HELD "the server holds too much of this user's requests and responses"
#define QUEUE_IS_FULL "too many executions are waiting"

/* The launcher never waits for the api program, and drops a channel that is full. A channel has room for this
 * many answers. */
enum { MAX_UNANSWERED = 32 };

/* Announces a new client to the api program, and comes with the client's channel. Under `serve`, the first
 * message on that channel is a byte with the client's socket. */
struct api_client {
    uid_t uid;        /* NO_UID for a client that came over TCP */
    bool turned_away; /* the uid has too many connections; the socket comes in place of a channel */
};

#define NO_UID ((uid_t)-1)

/* A sandbox's token, which is text of exactly this length. */
enum { TOKEN_LENGTH = 80 };

struct token {
    char text[TOKEN_LENGTH + 1];
};

/* What the client has shown. The launcher wipes it from its memory as soon as it has checked it. */
struct api_credential {
    enum credential_kind {
        CREDENTIAL_NONE,
        CREDENTIAL_KEY,           /* the SHA-256 of an API key, as lower-case hexadecimal */
        CREDENTIAL_ACCESS_TOKEN,  /* opens a sandbox's commands, files and ports */
        CREDENTIAL_TRAFFIC_TOKEN, /* opens its ports */
    } kind;
    struct token value;
};

/* Apart from a credential and a sandbox's ID, a client's own bytes are never in a request, only in its file.
 * So they never enter the launcher's memory, of which every warden starts with a copy. */
struct api_request {
    enum api_request_kind {
        API_EXECUTE, /* with a sealed file in memory, from task_pack */
        API_HEALTH,
        API_METRICS,
        API_IDENTIFY, /* only checks the credential */

        /* A client may have only one of these unanswered. Their files are sealed and in memory. */
        API_CREATE,    /* with `struct sandbox_request`; the answer has `struct session_record` */
        API_LIST,      /* the answer has the tenant's `session_record_list` */
        API_REVIVE,    /* like API_CREATE, for a request with an `ancestor` */
        API_SNAPSHOTS, /* the answer has the tenant's `snapshot_list` */
        API_OPEN,      /* the answer has a connection to the warden of `sandbox`, in place of a file */
        API_OPEN_LINK, /* likewise, with `struct signed_link`; `sandbox` may be empty */
        API_TEMPLATE,  /* with `struct template_request`; the answer has `struct template_answer` */

        /* With `struct template_request`, and an access token for `sandbox`, which is its upload_subject. The
         * answer has a connection that takes SESSION_INPUT and gives SESSION_END. */
        API_UPLOAD,

        /* API_CANCEL and API_DELIVERED get no answer of their own. */
        API_CANCEL,    /* if the request `id` is still unanswered, it gets ANSWER_CANCELLED */
        API_DELIVERED, /* the client has read the last answer, which no longer counts as held */
    } kind;
    uint32_t id;
    uint32_t base; /* which base to run on, as an index into `api_settings.bases` */
    struct api_credential credential;
    char sandbox[SESSION_ID_LENGTH + 1];
    uint32_t port; /* for API_OPEN: the one port that the connection is for, or 0 */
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
        ANSWER_UNAUTHENTICATED, /* the credential is missing, wrong or revoked, or the link has expired */
        ANSWER_NO_SANDBOX,  /* the caller has no such sandbox; if it once had, the error says how it ended */
        ANSWER_OVER_LIMIT,  /* the tenant has limits.sandboxes already */
        ANSWER_NO_TEMPLATE, /* nor such a template, snapshot or build */
        ANSWER_PARKED,      /* the sandbox is paused, and has no warden until API_REVIVE starts it */
        ANSWER_STDOUT, /* under `mcp`, these two come ahead of a task's answer, with the file that grows */
        ANSWER_STDERR,
        ANSWER_TOOL_FACTS, /* unasked, with `tool_facts_schema` as JSON: when `mcp` starts, and on a reload */
    } kind;
    uint32_t id;
    enum sandbox_start { NO_SANDBOX, COLD_START, WARM_START } start;
    struct error error; /* what went wrong, if the answer comes without a file */

    /* For API_IDENTIFY and API_OPEN: a number that stands for the caller's tenant, by which the api program
     * counts what it holds. It is the uid for a caller that has only that, and else larger than any uid. */
    uint64_t tenant;
    bool is_authenticated; /* for API_OPEN; a public port opens with a wrong credential too */

    /* For API_CREATE and API_OPEN, if the credential is an API key. */
    struct token access_token, traffic_token;
};

/* What a client asks of a new lasting sandbox. It can only tighten its key's profile. */
struct sandbox_request {
    struct session_settings
        settings;      /* the launcher ignores `name`, `tenant`, `public_ports` and `fingerprint` */
    const char *image; /* in place of the request's base: a stored image or snapshot, or one to pull */

    /* The sandbox to fork, which gets the files of the snapshot `image`, or without that the parked one to
     * resume. Of all else, only a `settings.timeout_ms` that is not 0 counts then. */
    const char *ancestor;

    bool no_sudo;
    pair_list env;
    const char *idempotency_key; /* may be NULL */
    bool private_ports;          /* every port needs the traffic token, whatever network.publish says */

    /* Each item is a name, "*.NAME", an address or a range, with no port. Allowing beats denying. */
    string_list allow_out, deny_out;
};

/* The query of a signed link to a file. */
struct signed_link {
    const char *path, *user, *signature; /* `user` may be NULL */
    bool writes;
    struct maybe expiry; /* in seconds since 1970 */
};

enum { MAX_SANDBOX_REQUEST_BYTES = 1 << 20 };

/* What the api program cannot find out for itself, and needs to describe the tool of `mcp`. */
struct tool_facts {
    string_list interpreters;              /* the programs among TOOL_INTERPRETERS that the base has */
    string_list allowed_hosts;             /* the profile's network.allow */
    string_list programs, python_packages; /* those of a fixed list that the base has */
    bool is_session, has_project;
    uint64_t answer_within_ms;
    pair_list limits; /* the limits that the profile sets, by key, as text */
};

#define TOOL_INTERPRETERS "python3", "node", "sh"

extern const struct schema api_settings_schema, sandbox_request_schema, signed_link_schema, tool_facts_schema;

/* Sends one message, and `file` unless it is -1. A failure ends the channel for both sides. */
void service_send(int channel, const void *message, size_t size, int file);
