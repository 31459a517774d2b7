/* One client's connection to `serve`, which carries one request at a time, and the ways to answer on it. */
#pragma once

#include "cmd/api/buffer.h"
#include "libcontainer-c/protocol/service.h"

#include <microhttpd.h>
#include <pthread.h>
#include <sys/queue.h>

#define JSON_TYPE "application/json"

struct http_connection {
    TAILQ_ENTRY(http_connection) link;
    struct http_server *server;
    uid_t uid;
    int socket; /* libmicrohttpd has a copy of its own */
    int channel;
    struct MHD_Connection *library; /* NULL once libmicrohttpd has closed its copy */
    enum http_phase {
        IDLE,
        READING_HEAD,
        READING_BODY,
        /* In the next three, libmicrohttpd has the connection suspended. */
        PARSING,
        EXECUTING,
        ASKING, /* waiting for the launcher's answer about health or metrics */
        WRITING,
        CLOSING,
    } phase;
    int64_t deadline_ms; /* for the whole request or response, so a byte now and then does not put it off */
    size_t held_bytes;   /* the size of the request or response that is held for this connection */
    bool launcher_counts_response;
    struct buffer body;
    const char *content_type; /* the media type of the file that the launcher will answer with */
    uint64_t parse_turn;
};

/* The body of a POST, on its way to becoming a task. */
struct parse {
    struct bytes body;
    int task; /* a file in memory, or -1 */
    uint32_t base;
    struct api_answer failure; /* the answer to give if the body yields no task */
};

struct http_server {
    int control; /* -1 once the launcher has asked the program to finish */
    int64_t timeout_ms;
    string_list bases;
    struct MHD_Daemon *daemon;
    bool resumed; /* libmicrohttpd must run again, and its descriptor does not show that */
    TAILQ_HEAD(http_connections, http_connection) connections;

    /* The thread that parses large bodies, one at a time. */
    struct {
        bool busy;
        pthread_t thread;
        int finished; /* an eventfd */
        struct parse parse;
        struct http_connection *connection; /* whose body is being parsed; NULL if it has closed meanwhile */
        uint64_t turn;
    } parser;
};

/* Moves the connection to `phase`, starts that phase's deadline, and suspends or resumes the connection. */
void http_enter(struct http_connection *connection, enum http_phase phase);

/* Each of these answers a request that has arrived whole. `header` has a NULL key if there is none. */
void http_respond_with_file(struct http_connection *connection, unsigned status, struct pair header,
                            int file);
void http_respond_with_error(struct http_connection *connection, unsigned status, struct pair header,
                             const char *message);

/* Answers a request that has not arrived whole. The connection cannot be used any further. */
void http_refuse(int socket, unsigned status, const char *message);

/* Ends the connection with no response, and with it whatever the launcher does for it. */
void http_drop(struct http_connection *connection);
