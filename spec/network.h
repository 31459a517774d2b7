/* A profile's `network` object, and the parsers for its values. */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "spec/address.h"

enum uplink { UPLINK_ENGINE, UPLINK_HOST };

/* Each item is text that one of the parsers below has accepted. */
struct network_settings {
    string_list allow, deny;    /* network rules, for rule_parse */
    string_list private_ranges; /* address ranges, for range_parse */
    string_list listen;         /* port numbers, for port_parse */
    bool listen_is_dropped;     /* the profile lists ports, but no engine gives the sandbox a network */
    enum uplink uplink;
    string_list resolvers;
    const char *proxy;   /* may be NULL */
    const char *ca_file; /* may be NULL */

    /* Not from the policy: how a sandbox's creator has narrowed all of the above. Each item is for
     * hosts_parse. What `deny_out` covers is denied, unless `allow_out` covers it too. */
    string_list allow_out, deny_out;
};

enum { MAX_NAME_BYTES = 253 };

/* A validated host name, in lower case and without a final dot. Only host_name_parse makes one. */
struct host_name {
    char text[MAX_NAME_BYTES + 1];
};

/* Accepts labels of 1 to 63 letters, digits, "-" and "_". The last label may not be a number, so that no
 * spelling of an address passes as a name. `text` need not end in a NUL, and must not contain one. */
MUST_CHECK bool host_name_parse(const char *text, size_t length, struct host_name *name);

struct network_rule {
    enum rule_kind { RULE_NAME, RULE_WILDCARD, RULE_RANGE } kind;
    struct host_name name; /* the host name; for a wildcard, what follows "*." */
    struct address_range range;
    uint16_t port;
};

/* Parses "name:443", "*.name.tld:443", "192.0.2.0/24:80", "192.0.2.1:80" or "[2001:db8::]/32:443". */
MUST_CHECK bool rule_parse(const char *text, struct network_rule *rule, struct error *err);

/* Parses a rule without a port: "name", "*.name.tld", "192.0.2.0/24" or "2001:db8::1". */
MUST_CHECK bool hosts_parse(const char *text, struct network_rule *hosts, struct error *err);

/* To E2B's clients this range stands for every destination, IPv6 and names included. */
#define ALL_TRAFFIC "0.0.0.0/0"
bool hosts_are_all(const struct network_rule *hosts);

/* A wildcard stands for one or more whole labels. Neither function looks at the port. */
bool rule_covers_name(const struct network_rule *rule, const struct host_name *name);
bool rule_covers_address(const struct network_rule *rule, const struct address *address);

MUST_CHECK bool port_parse(const char *text, uint16_t *port, struct error *err);

struct endpoint {
    struct address address;
    uint16_t port;
};

/* "192.0.2.1:80" or "[2001:db8::1]:80". */
MUST_CHECK bool endpoint_parse(const char *text, struct endpoint *endpoint, struct error *err);

/* "192.0.2.1", "2001:db8::1", "192.0.2.1:5353" or "[2001:db8::1]:5353". */
MUST_CHECK bool resolver_parse(const char *text, struct endpoint *resolver, struct error *err);

/* "http://HOST:PORT" or "HOST:PORT". The rule is a name, or a range of one address. */
MUST_CHECK bool proxy_parse(const char *text, struct network_rule *proxy, struct error *err);
