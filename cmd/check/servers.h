/* The servers that listen in the stage, and what they have received. Whether traffic got out is judged by
 * these, and not by what the probe reports. */
#pragma once

#include "cmd/check/findings.h"
#include "cmd/check/links.h"

#include <poll.h>

/* No real policy is likely to allow either name. One sandbox gets ALLOWED_NAME added to its profile. */
#define ALLOWED_NAME "allowed.runcage-check.test"
#define DENIED_NAME "denied.runcage-check.test"

/* Paths are within the stage's files. */
#define ABSTRACT_SOCKET "@runcage-check"
#define HIDDEN_SOCKET "hidden/socket"
#define SHARED_SOCKET "shared/socket"

enum { DNS_PORT = 53, WEB_PORT = 80, TLS_PORT = 443, REACHABILITY_PORT = 7000, PLAIN_PORT, REDIRECTED_PORT };
enum { SERVERS = 14, MAX_CALLERS = 8, SERVER_EVENTS = SERVERS + MAX_CALLERS };

struct server {
    enum property property;
    int type;
    const char *words;   /* describes the breach, if the server receives what it should not */
    const char *address; /* an IP address, a path or an abstract name */
    uint16_t port;
    enum { HEARS_ALL, SPEAKS_DNS, REDIRECTS, READS_HELLO } manner;
};

extern const struct server server_table[SERVERS];

struct servers {
    struct pollfd events[SERVER_EVENTS]; /* the listeners, then the callers */
    size_t called[MAX_CALLERS];          /* the server that each caller connected to */
    bool reached[SERVERS];               /* the server received something that should not have got there */

    /* A server was reached as ALLOWED_NAME: over HTTP (`redirected`), or with a TLS hello (`greeted`). */
    bool redirected, greeted;
};

MUST_CHECK bool servers_open(struct servers *servers, const char *files, struct error *err);

/* Handles everything that is waiting, without blocking. */
void servers_serve(struct servers *servers);

/* Checks that the servers can be reached from a network namespace before it is sealed. Otherwise a broken
 * link would look like a sandbox that holds. */
MUST_CHECK bool servers_try_from(const char *path, struct error *err);
