/* The sandbox's name server, over UDP and TCP. */
#pragma once

#include "cmd/gateway/names.h"

#include <event2/event.h>

enum { MAX_DNS_CLIENTS = 64 };

/* `datagrams` is the UDP socket. `listener` is the TCP one, or -1 if there is none. */
struct dns_server *dns_server_start(struct event_base *loop, struct names *names, int datagrams,
                                    int listener);

/* Answers the queries that have already come. */
void dns_server_catch_up(struct dns_server *server);
