/* A lasting sandbox as its owner sees it. Its warden keeps this in the state store, as session.json. */
#pragma once

#include "spec/profile.h"

enum { SESSION_RECORD_VERSION = 1, SESSION_ID_LENGTH = 20 };

#define SESSION_ID_ALPHABET "abcdefghijklmnopqrstuvwxyz0123456789"

/* In place of a request's user: the image's USER, or else `user`. No user can have this name. */
#define DEFAULT_USER ":"

/* These are in the sandbox's directory in the state store. */
#define SESSION_FILE "session.json"
#define SESSION_SOCKET "session.sock"

/* What the creator chose, apart from the sandbox's limits, base, network and variables. */
struct session_settings {
    const char *name;     /* may be NULL */
    const char *tenant;   /* NULL for the operator's own sandbox, which no API key can reach */
    const char *template; /* the base, as the request named it; may be NULL */
    pair_list metadata;
    uint64_t timeout_ms; /* from the start; 0 for the profile's wall time */
    bool pauses_on_timeout;
    bool resumes_on_traffic;
    string_list public_ports; /* those of network.publish that the request left open */
    const char *fingerprint;  /* by which the service knows a repeat of the request; may be NULL */

    /* JSON that the api program keeps with the sandbox, and that nothing else reads; may be NULL. */
    const char *client_notes;
};

struct port_forward {
    uint32_t host_port, port;
};

struct session_record {
    uint32_t version;
    const char *id; /* lower-case letters and digits; also its ID in the state store */
    const char *execution, *profile, *backend;
    struct session_settings settings;
    const char *image, *user, *workdir; /* its image's name, USER and WORKDIR; each may be NULL */
    bool paused;
    uint64_t started_ms, end_ms;                  /* since 1970; `end_ms` is 0 if it has no end */
    uint64_t millicpus, memory_bytes, disk_bytes; /* its limits; 0 for none */
    LIST(struct port_forward) forwards;
};

typedef LIST(struct session_record) session_record_list;

/* The order of a listing, for qsort: the newest first. */
int session_record_compare(const void *left, const void *right);

extern const struct schema session_settings_schema, session_record_schema, session_record_list_schema;
