/* A descriptor that the server's epoll instance watches. */
#pragma once

#include "base/compiler.h"

#include <sys/epoll.h>

struct source {
    enum source_kind {
        SOURCE_TIMER,
        SOURCE_AGENT,
        SOURCE_DENIALS,
        SOURCE_COPIER,
        SOURCE_REVIEWER, /* `owner` is a struct reviewer */
        SOURCE_LISTENER,
        SOURCE_FORWARD, /* `owner` is a struct forward */
        SOURCE_CLIENT,  /* `owner` is a struct client */
        SOURCE_INPUT,   /* `owner` is a struct command, as for the next two */
        SOURCE_OUTPUT,
        SOURCE_ERRORS,
    } kind;
    int fd; /* -1 once closed */
    void *owner;
    uint32_t events; /* what it is watched for */
};

/* With no events, not even a hang-up is reported. */
void source_watch(int epoll, struct source *source, uint32_t events);
void source_close(int epoll, struct source *source);
