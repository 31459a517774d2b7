/* What a gateway is started with: the profile's rules, the credentials, the trust roots and the resolvers. */
#pragma once

#include "libcontainer-c/egress/protocol.h"
#include "spec/plan.h"

struct gateway_config {
    const char *program;
    struct gateway_settings settings; /* without what gateway_config_find_resolvers adds */
    granted_list secrets; /* all of the profile's secrets, so that they can be kept out of the log */
    int resolver_file;    /* the container's resolv.conf; -1 if it has none */
};

/* Fills in the config from the profile, and from `gateway_config->secrets`, which the caller has set. It
 * makes a certificate authority only if the gateway will have to add a secret to requests. */
MUST_CHECK bool gateway_config_build(struct arena *arena, const struct profile *profile,
                                     struct gateway_config *gateway_config, struct error *err);

/* The authority's certificate, or "". */
const char *gateway_config_certificate(const struct gateway_config *gateway_config);

/* Returns the host's trust roots and the certificates in network.caFile, in PEM; or NULL. */
const char *trust_roots_read(struct arena *arena, const struct network_settings *network, struct error *err);

/* resolvers.c. Fails if a resolver or the proxy is on the sandbox's own loopback, where the workload could
 * impersonate it. */
MUST_CHECK bool uplink_check(const struct network_settings *network, struct error *err);

/* Call this as late as possible, since an engine may write resolv.conf after `create`. */
void gateway_config_find_resolvers(struct arena *arena, struct gateway_config *gateway_config);
