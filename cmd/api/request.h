/* One HTTP request, as the route that answers it sees it.
 *
 * Each connection has a thread, so a route is plain code that may block. It is called as soon as the head has
 * arrived. It should check the caller before it reads the body, and must answer exactly once before it
 * returns. Routes of other connections run at the same time: whatever is static needs a lock. */
#pragma once

#include "base/file.h"
#include "spec/schema.h"

#define JSON_TYPE "application/json"

/* The port on which E2B's clients expect a sandbox's process and file routes. */
enum { ENVD_PORT = 49983 };

/* The sandbox and port that a request names, in E2B's two headers or in the host name PORT-ID.DOMAIN. Nobody
 * has checked yet that the sandbox exists. */
struct sandbox_port {
    const char *sandbox; /* lower-case letters and digits; NULL if the request names none */
    uint32_t port;
};

struct request {
    struct arena *arena; /* freed when the route returns, so a loop needs an arena of its own */
    const char *method;
    const char *target;   /* the path and query, as they were sent */
    const char *path;     /* without the query, and with its escapes */
    const char *wildcard; /* what the last "*" in the route's path stood for, decoded */
    pair_list headers;
    pair_list query; /* decoded once; a name without "=" has the value "" */
    struct sandbox_port address;
    int channel;        /* to the launcher, for this connection alone */
    bool over_tcp;      /* otherwise it came over the Unix socket */
    bool is_https;      /* the client speaks TLS, to runcage or to a proxy in front */
    const char *domain; /* from --domain; may be NULL */
    string_list bases;  /* the names of the service's bases, in the launcher's order */

    /* For whom a whole body is held. A route sets it from the launcher's answer before request_read_all. */
    uint64_t tenant;
};

/* A table of routes ends with an entry of zeros. */
struct route {
    const char *method;
    const char *path; /* any of its segments may be "*" */
    void (*serve)(struct request *request);
    bool address_is_optional; /* for a route of envd's port that a signed link reaches, with no address */
};

/* Both return NULL for what is absent, and the first value of what is repeated. A value holds no NUL, but
 * need not be UTF-8. Header names are compared without regard to case. */
const char *request_header(const struct request *request, const char *name);
const char *request_query(const struct request *request, const char *name);

/* Reading the body. When either function returns false, the client has been answered (408, 413, 429) or has
 * gone, and the route only has to clean up and return. A route may answer without reading all of the body:
 * the answer goes out at once, and the connection is closed after it. */

/* The whole body, which must arrive within the service's timeout and counts among what the tenant holds. */
MUST_CHECK bool request_read_all(struct request *request, size_t max_bytes, struct bytes *body);

/* The next piece of a body of any length, valid until the next read or answer, and not followed by a NUL.
 * An empty piece is the end. The client may be silent for no longer than the service's timeout. */
MUST_CHECK bool request_read(struct request *request, struct bytes *piece);

/* Marks an authenticated stream that has no end of its own, such as a command's output or a watch. Its client
 * may then be silent, or not read, for any time. In return it is cut off when the service stops. */
void request_make_endless(struct request *request);

enum wait_result {
    WAIT_READY,
    WAIT_TIMED_OUT,
    WAIT_ABANDONED, /* the client has hung up or was cut off, so the route should return */
};

/* Waits until `fd` has one of poll's `events` or has hung up. `deadline_ms` is on the clock of clock_now_ms,
 * or NEVER. With an `fd` of -1 it only waits. */
enum wait_result request_wait(struct request *request, int fd, short events, int64_t deadline_ms);

/* Answering. Once a request has been answered, or its client has gone, further answers do nothing. */

/* Adds a header to the answer that follows. Both strings are copied. Control characters become '?'. */
void respond_header(struct request *request, const char *name, const char *value);

/* `type` is the Content-Type, or NULL for none. */
void respond(struct request *request, unsigned status, const char *type, struct bytes body);

/* Sends all of a file in memory, and closes it. */
void respond_with_file(struct request *request, unsigned status, const char *type, int file);

/* The body is {"code": STATUS, "message": ...} on E2B's routes, and {"error": ...} on runcage's own. */
void respond_error(struct request *request, unsigned status, const char *format, ...) PRINTF_LIKE(3, 4);

/* A streamed answer: stream_begin, any number of stream_write, then stream_end. If the route returns without
 * stream_end, the connection is broken off, so that the client sees a failure and not a short body. */

#define UNKNOWN_LENGTH UINT64_MAX

/* These return false once the client has gone. stream_write sends its bytes at once, and blocks while the
 * client does not read, for no longer than the service's timeout unless the request is endless. */
MUST_CHECK bool stream_begin(struct request *request, unsigned status, const char *type, uint64_t length);
MUST_CHECK bool stream_write(struct request *request, const void *bytes, size_t length);
void stream_end(struct request *request);
