/* One client's connection to `serve`. Its own thread serves its requests, one at a time, and the main thread
 * ends it when a deadline passes. */
#pragma once

#include "cmd/api/coroutine.h"
#include "cmd/api/request.h"
#include "libcontainer-c/protocol/service.h"

#include <gnutls/gnutls.h>
#include <microhttpd.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/queue.h>

/* E2B's Python client reuses a connection for 300 seconds, and fails if the server closes it just then. */
enum { TCP_IDLE_MS = 330000 };

/* What the server is waiting for the client to do. */
enum awaited {
    AWAIT_NEXT_REQUEST,
    AWAIT_REST_OF_REQUEST, /* a client that is late with this gets 408 */
    AWAIT_OTHER,
};

/* What becomes of the current request when the service stops. */
enum on_stop { STOP_AFTER_TIMEOUT, STOP_AT_ONCE, STOP_WHEN_DONE };

struct connection {
    TAILQ_ENTRY(connection) link;
    struct http_server *server;
    uid_t uid;
    int socket, channel;
    int library_socket; /* libmicrohttpd's own copy of `socket` */
    atomic_bool has_e2b_errors;

    /* These belong to the connection's thread. */
    gnutls_session_t tls; /* NULL without TLS */
    struct coroutine route;

    /* The server's lock guards these. */
    enum awaited awaited;
    int64_t deadline_ms;
    enum on_stop on_stop;
    bool is_cut;  /* it serves no further request */
    bool lingers; /* its thread has ended */
};

struct http_server {
    struct api_settings settings;
    int control;
    void (*serve)(struct request *request);
    int wake; /* an eventfd that makes the main thread look at the connections again */
    struct MHD_Daemon *unix_daemon, *tcp_daemon; /* one and the same, unless TCP has TLS */
    _Atomic int64_t stop_deadline_ms;            /* NEVER until the launcher asks the program to finish */

    pthread_mutex_t lock;
    int64_t next_look_ms; /* when the main thread wakes by itself */
    TAILQ_HEAD(, connection) connections;
};

bool http_is_stopping(const struct http_server *server);
bool connection_is_tcp(const struct connection *connection);

/* The service's timeout from now, as a deadline. */
int64_t connection_timeout(const struct connection *connection);

/* Replaces the connection's deadline. Returns false if the connection has been cut. */
bool connection_await(struct connection *connection, enum awaited awaited, int64_t deadline_ms);
void connection_set_on_stop(struct connection *connection, enum on_stop on_stop);

/* These two bypass libmicrohttpd. connection_send blocks until it has sent all or the connection is cut.
 * connection_receive never blocks: it returns 0 at the end, and -1 if nothing has come yet. */
MUST_CHECK bool connection_send(struct connection *connection, const void *bytes, size_t length);
ssize_t connection_receive(struct connection *connection, void *bytes, size_t room);
