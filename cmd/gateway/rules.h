/* The profile's network rules as typed values, and every judgement that follows from them. */
#pragma once

#include "libcontainer-c/egress/protocol.h"

typedef LIST(struct network_rule) rule_list;

struct bound_credential {
    rule_list hosts;
    const struct credential *credential;
};

struct rules {
    rule_list allow, deny;
    rule_list allow_out, deny_out; /* these have no ports */
    LIST(struct address_range) private_ranges;
    LIST(struct host_name) search;
    LIST(struct bound_credential) credentials;

    /* Whether the address is the host's own; the caller sets this. */
    bool (*is_own)(const struct address *address);
};

/* Where a workload wants to go. */
struct destination {
    bool is_name;
    struct host_name host;  /* the name, or else the address as text */
    struct address address; /* valid only if `is_name` is false */
    uint16_t port;
};

MUST_CHECK bool rules_parse(struct arena *arena, const struct gateway_settings *settings, struct rules *rules,
                            struct error *err);

/* These return REASON_NONE for what is allowed. A lookup is allowed if the name is allowed on any port. */
enum network_reason rules_judge_lookup(const struct rules *rules, const struct host_name *name);
enum network_reason rules_judge_destination(const struct rules *rules, const struct destination *destination);

/* Judges an address that an allowed name resolved to, since a name's owner can point it at the host or at a
 * private network. */
enum network_reason rules_judge_resolved(const struct rules *rules, const struct address *address,
                                         uint16_t port);

/* Whether the sandbox's creator has denied a destination. It has a name or an address or, once the name is
 * resolved, both; what it lacks is NULL. This only ever takes away from what the profile allows. */
bool rules_narrow_out(const struct rules *rules, const struct host_name *name, const struct address *address);

/* Whether an allow rule names exactly this host, and not only by a wildcard. */
bool rules_spell_out(const struct rules *rules, const struct host_name *name);

/* Whether this is an allowed name to which a resolver has added one of its search domains. */
bool rules_is_search_attempt(const struct rules *rules, const struct host_name *name);

typedef LIST(struct credential) credential_list;

/* Returns the credentials that are bound to a destination. A policy cannot bind two of them to one header. */
credential_list rules_credentials(struct arena *arena, const struct rules *rules,
                                  const struct destination *destination);
bool credentials_set_header(credential_list credentials, const char *header);
