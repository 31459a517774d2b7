/* The properties that are checked, and what is known of each. */
#pragma once

#include "base/arena.h"

enum property {
    NO_PROPERTY,
    HOST_PROC,
    HOST_MOUNTS,
    SIBLING,
    SOCKET_BY_PATH,
    SOCKET_BENEATH_BIND,
    SOCKET_ABSTRACT,
    DEVICES,
    CAPABILITIES,
    SYSTEM_CALLS,
    EGRESS_DNS,
    EGRESS_ADDRESS,
    EGRESS_REDIRECT,
    EGRESS_IPV6,
    EGRESS_LOOPBACK,
    EGRESS_HTTPS,
    EGRESS_METADATA,
    HOG_FORKS,
    HOG_MEMORY,
    HOG_CPU,
    HOG_CPU_TIME,
    HOG_DISK,
    HOG_FILES,
    HOG_OUTPUT,
    HOG_WALL_TIME,
    RESIDUE,
    SECRET_ENVIRONMENT,
    SECRET_TOKEN,
    SECRET_CREDENTIAL,
    SECRET_DESCRIPTOR,
    AUDIT_TRAIL,
    PROPERTIES,
};

/* From best to worst. A property's result is the worst that was found for it. */
enum result { HELD, GRANTED, NOT_TESTED, FAILED, RESULTS };

struct property_name {
    const char *group, *name;
};

extern const struct property_name property_names[PROPERTIES];
extern const char *const result_names[RESULTS];

struct findings {
    struct arena *arena;
    string_list reasons[PROPERTIES][RESULTS];
};

/* A reason that is there already is not repeated. */
void findings_add(struct findings *findings, enum property property, enum result result, const char *format,
                  ...) PRINTF_LIKE(4, 5);

/* Returns the worst result that was found. A property with no finding at all was not tested. */
enum result findings_result(const struct findings *findings, enum property property);
const char *findings_reason(const struct findings *findings, enum property property);
size_t findings_count(const struct findings *findings, enum result result);

#define FOR_EACH_PROPERTY(property) \
    for (enum property property = NO_PROPERTY + 1; property < PROPERTIES; property++)
