/* The protocol between a network namespace's supervisor and its gateway.
 *
 * The supervisor has the privilege: it opens the sockets that the seal lets out, and writes the audit log. It
 * reads nothing that a workload wrote. The gateway reads all of that and has no privilege. A workload could
 * take the gateway over, so the supervisor checks whatever the gateway says. */
#pragma once

#include "base/file.h"
#include "spec/network.h"

#define GATEWAY_PROGRAM "runcage-gateway"

/* With this argument the gateway serves nothing. It writes a new certificate authority to stdout: the private
 * key and then the certificate, both in PEM. */
#define GATEWAY_MAKE_AUTHORITY "--make-authority"

/* The descriptors that the gateway starts with. Its standard descriptors are /dev/null. The listeners are on
 * 127.0.0.1 in the sandbox, and do not block. If the profile allows nothing, the last three are not open. */
enum gateway_descriptor {
    GATEWAY_SETTINGS = 3, /* a file in memory: gateway_settings_encode */
    GATEWAY_REQUESTS,     /* SOCK_SEQPACKET: the gateway's requests, and their answers */
    GATEWAY_CONTROL,      /* SOCK_SEQPACKET: each byte is a flush_order; end of file means exit */
    GATEWAY_DNS_UDP,
    GATEWAY_DNS_TCP,
    GATEWAY_CONNECTIONS, /* every IPv4 connection that would leave; SO_ORIGINAL_DST says where to */
    GATEWAY_DIAGNOSTICS, /* NETLINK_SOCK_DIAG, in the sandbox; not open if the kernel has none */
    GATEWAY_DESCRIPTORS,
};

/* A flush makes the gateway report all traffic so far. These are bits, and each order is answered at once
 * with REQUEST_FLUSHED. The gateway has "settled" when no closed connection has bytes left to deliver. */
enum flush_order {
    FLUSH_PLAIN = 0,
    FLUSH_LAST = 1,    /* no workload is left, and the gateway is killed once it has settled */
    FLUSH_GIVE_UP = 2, /* settle now, and report as lost what is still on its way */
};

struct credential {
    const char *name;
    string_list hosts; /* network rules for the destinations that get the credential */
    const char *header;
    const char *value; /* the header's whole value, with the key in it */
};

struct gateway_settings {
    struct network_settings network; /* `resolvers` is what to use, and `ca_file` is not set */
    string_list search;              /* the domains that the workload's resolver may append to a name */
    const char *hosts;               /* the text of the uplink's hosts file; may be NULL */
    const char *trust_roots; /* the host's trust roots and network.caFile, in PEM; NULL without credentials */
    const char *authority;   /* as GATEWAY_MAKE_AUTHORITY wrote it; NULL without credentials */
    LIST(struct credential) credentials;
};

struct bytes gateway_settings_encode(struct arena *arena, const struct gateway_settings *settings);
MUST_CHECK bool gateway_settings_parse(struct arena *arena, struct bytes text,
                                       struct gateway_settings *settings, struct error *err);

/* Why a destination was denied, or why an allowed one was not reached. */
enum network_reason {
    REASON_NONE,
    REASON_NOT_ALLOWED,     /* no rule of network.allow matches */
    REASON_DENY_RULE,       /* a rule of network.deny matches */
    REASON_SPECIAL_ADDRESS, /* the address is not public, and not in network.private */
    REASON_INVALID_NAME,
    REASON_TOO_MANY_NAMES,
    REASON_TOO_MANY_CONNECTIONS,
    REASON_OTHER_NAME,  /* the TLS server name or the HTTP host disagrees */
    REASON_MALFORMED,   /* a TLS hello or an HTTP request that cannot be read, or can be read in two ways */
    REASON_UNRESOLVED,  /* the resolvers know no address */
    REASON_UNREACHABLE, /* the server or the proxy did not take the connection */

    /* The connection was due a credential, but the server's certificate failed verification. */
    REASON_UNVERIFIED,

    REASON_NARROWED, /* the profile allows it, but the sandbox's creator has not */
    REASON_OWN_API,  /* runcage's API listens there */
    REASON_GATEWAY_ENDED,
    REASONS,
};

/* Why bytes did not reach a server, when the workload had already closed the connection and could not be
 * told. */
enum loss_cause {
    LOSS_UNREACHED,
    LOSS_SERVER_ENDED,
    LOSS_STALLED,        /* the bytes did not move for STALL_SECONDS or more */
    LOSS_WORKLOAD_RESET, /* the workload's kernel dropped an unknown number of bytes */
    LOSS_CUT_OFF,        /* the last member stopped waiting for the bytes (FLUSH_GIVE_UP with FLUSH_LAST) */

    /* A member stopped waiting (FLUSH_GIVE_UP alone), but the gateway goes on trying, for the rest of the
     * pod. */
    LOSS_LEFT_BEHIND,

    LOSS_CAUSES,
};

enum { STALL_SECONDS = 20 };

struct gateway_request {
    enum gateway_request_kind {
        /* Not answered. */
        REQUEST_FAILED,  /* the gateway cannot start or go on: `host` holds why */
        REQUEST_TRAFFIC, /* `host`, `port`, and the bytes since the last report */
        REQUEST_FLUSHED, /* all traffic so far has been reported; `bytes_sent` is 0 if it has settled */
        /* Answered with an errno, which is 0 for yes. */
        REQUEST_ALLOWED, /* `host`, `port`; if it could not be recorded, the connection must not be made */
        REQUEST_DENIED,  /* `host`, `port` (0 for a DNS query), `reason` */
        REQUEST_IS_OWN,  /* whether `address` is the host's own; ENOENT for no */
        REQUEST_IS_API,  /* whether runcage's API listens at `address` and `port`; ENOENT for no */

        /* Asks for a stream socket on the uplink, of the family of `address`. The socket comes with the
         * answer, non-blocking and not connected. */
        REQUEST_STREAM,

        REQUEST_DATAGRAM, /* like REQUEST_STREAM, for a datagram socket */
        /* Not answered. */
        REQUEST_LOST, /* `host`, `port`, `cause`, and in `bytes_sent` how many bytes */
    } kind;
    union {
        enum network_reason reason;
        enum loss_cause cause;
    };
    struct address address;
    uint16_t port;
    uint64_t bytes_sent, bytes_received; /* sent by the workload, and received by the workload */
    char host[MAX_NAME_BYTES + 1];       /* a name or an address; empty for an invalid name */
};

struct gateway_answer {
    int error;
};
