/* The firewall rules of the network seal. Each `if_` function adds one match to the rule that is being
 * built. */
#include "libcontainer-c/linux/seal.h"

#include "libcontainer-c/linux/namespace.h"
#include "libcontainer-c/linux/nftables.h"
#include "libcontainer-c/linux/routes.h"

#include <arpa/inet.h>
#include <errno.h>
#include <linux/netfilter.h>
#include <linux/netfilter/nf_conntrack_tuple_common.h>
#include <linux/netfilter/nf_tables.h>
#include <linux/netfilter_arp.h>
#include <netinet/icmp6.h>

enum { LOOPBACK_INDEX = 1, SOURCE_IN_IPV4 = 12, DESTINATION_IN_IPV4 = 16, DESTINATION_PORT = 2 };

/* Connection marks. Only a connection with one of these may use an interface other than loopback. */
enum { MADE_BY_GATEWAY = SEAL_UPLINK_MARK, LET_IN = SEAL_UPLINK_MARK + 1 };

struct seal {
    struct batch *batch;
    uint32_t route_tag;
    bool redirects; /* the workload's connections are redirected to the gateway */
    bool lets_out;  /* the gateway's own connections leave through this namespace */
    LIST(uint16_t) open_ports;
};

static void if_loopback(struct batch *batch, uint32_t interface_key)
{
    batch_match_meta(batch, interface_key, &(uint32_t){LOOPBACK_INDEX}, sizeof(uint32_t));
}

static void if_ipv4(struct batch *batch)
{
    batch_match_meta(batch, NFT_META_NFPROTO, &(uint8_t){NFPROTO_IPV4}, 1);
}

static void if_protocol(struct batch *batch, uint8_t protocol)
{
    batch_match_meta(batch, NFT_META_L4PROTO, &protocol, 1);
}

static void if_port(struct batch *batch, uint8_t protocol, uint16_t port)
{
    if_protocol(batch, protocol);
    batch_match_bytes(batch, NFT_PAYLOAD_TRANSPORT_HEADER, DESTINATION_PORT, NFT_CMP_EQ,
                      &(uint16_t){htons(port)}, sizeof port);
}

static void if_in_127(struct batch *batch, uint32_t address, uint32_t comparison)
{
    batch_match_bytes(batch, NFT_PAYLOAD_NETWORK_HEADER, address, comparison, &(uint8_t){127}, 1);
}

/* Matches a packet that is on loopback only because of the last-resort route (see routes.h). Delivering it
 * would make a remote address seem to answer from inside the sandbox. */
static void if_on_last_resort(struct batch *batch)
{
    if_ipv4(batch);
    if_in_127(batch, SOURCE_IN_IPV4, NFT_CMP_EQ);
    if_in_127(batch, DESTINATION_IN_IPV4, NFT_CMP_NEQ);
}

static void if_from_gateway(struct batch *batch)
{
    batch_match_meta(batch, NFT_META_MARK, &(uint32_t){SEAL_UPLINK_MARK}, sizeof(uint32_t));
}

static void if_reply(struct batch *batch)
{
    batch_match_connection(batch, NFT_CT_DIRECTION, &(uint8_t){IP_CT_DIR_REPLY}, 1);
}

/* The mark is checked as well as the direction. Over loopback a workload can start an IPv6 flow from any
 * source address, and its "replies" would then be let out to that address. */
static void accept_replies(struct batch *batch, uint32_t mark)
{
    if_reply(batch);
    batch_match_connection(batch, NFT_CT_MARK, &mark, sizeof mark);
    batch_end_rule(batch, NF_ACCEPT);
}

static void accept_loopback(struct batch *batch, uint32_t interface_key)
{
    if_loopback(batch, interface_key);
    batch_end_rule(batch, NF_ACCEPT);
}

static bool crosses_interfaces(const struct seal *seal)
{
    return seal->lets_out || seal->open_ports.count > 0;
}

/* IPv6 needs neighbour discovery to use an interface. A workload cannot abuse these rules, because its only
 * ICMP sockets are ping sockets, which send nothing but echo requests. */
static void accept_neighbour_discovery(const struct seal *seal)
{
    static const uint8_t types[] = {ND_ROUTER_SOLICIT, ND_ROUTER_ADVERT, ND_NEIGHBOR_SOLICIT,
                                    ND_NEIGHBOR_ADVERT};

    for (size_t i = 0; i < COUNT_OF(types) && crosses_interfaces(seal); i++) {
        if_protocol(seal->batch, IPPROTO_ICMPV6);
        batch_match_bytes(seal->batch, NFT_PAYLOAD_TRANSPORT_HEADER, 0, NFT_CMP_EQ, &types[i], 1);
        batch_end_rule(seal->batch, NF_ACCEPT);
    }
}

/* Docker's DNS resolver listens on 127.0.0.11 inside the namespace and forwards queries from outside it,
 * which would be a way around the seal. */
static void drop_docker_resolver(struct batch *batch)
{
    if_ipv4(batch);
    batch_match_bytes(batch, NFT_PAYLOAD_NETWORK_HEADER, DESTINATION_IN_IPV4, NFT_CMP_EQ,
                      (const uint8_t[]){127, 0, 0, 11}, 4);
    batch_end_rule(batch, NF_DROP);
}

/* A dropped connection attempt would hang for minutes; a reset fails it at once. */
static void reset_tcp(struct batch *batch)
{
    if_protocol(batch, IPPROTO_TCP);
    batch_end_rule_with_reset(batch);
}

/* Lets the gateway's connections out, except over loopback. There they would reach the workload itself, or be
 * on the last-resort route because the destination is unreachable. */
static void let_gateway_out(struct batch *batch)
{
    if_from_gateway(batch);
    if_loopback(batch, NFT_META_OIF);
    reset_tcp(batch);
    if_from_gateway(batch);
    if_loopback(batch, NFT_META_OIF);
    batch_end_rule(batch, NF_DROP);
    if_from_gateway(batch);
    batch_mark_connection(batch, MADE_BY_GATEWAY);
    batch_end_rule(batch, NF_ACCEPT);
}

static const uint8_t dns_protocols[] = {IPPROTO_UDP, IPPROTO_TCP};

static void accept_what_is_redirected(struct batch *batch)
{
    FOR_EACH_IN_ARRAY (protocol, dns_protocols) {
        if_ipv4(batch);
        if_port(batch, *protocol, SEAL_DNS_PORT);
        batch_end_rule(batch, NF_ACCEPT);
    }
    if_ipv4(batch);
    if_in_127(batch, DESTINATION_IN_IPV4, NFT_CMP_NEQ);
    if_protocol(batch, IPPROTO_TCP);
    batch_end_rule(batch, NF_ACCEPT);
    if_loopback(batch, NFT_META_OIF);
    if_reply(batch);
    batch_end_rule(batch, NF_ACCEPT);
    if_on_last_resort(batch);
    batch_end_rule(batch, NF_DROP);
}

static void add_output(const struct seal *seal)
{
    batch_add_closed_chain(seal->batch, "output", NF_INET_LOCAL_OUT);
    if (seal->lets_out)
        let_gateway_out(seal->batch);
    if (seal->open_ports.count > 0)
        accept_replies(seal->batch, LET_IN);
    if (seal->redirects)
        accept_what_is_redirected(seal->batch);
    drop_docker_resolver(seal->batch);
    accept_loopback(seal->batch, NFT_META_OIF);
    accept_neighbour_discovery(seal);
    reset_tcp(seal->batch);
}

/* Redirects the workload's DNS and outgoing TCP to the gateway. Other traffic for loopback, or for the
 * sandbox's own address, is left alone. */
static void add_redirection(struct batch *batch)
{
    batch_add_translating_chain(batch, "redirect", NF_INET_LOCAL_OUT);
    if_from_gateway(batch);
    batch_end_rule(batch, NF_ACCEPT);
    FOR_EACH_IN_ARRAY (protocol, dns_protocols) {
        if_ipv4(batch);
        if_port(batch, *protocol, SEAL_DNS_PORT);
        batch_end_rule_with_redirect(batch, SEAL_DNS_PORT);
    }
    if_ipv4(batch);
    if_loopback(batch, NFT_META_OIF);
    if_in_127(batch, SOURCE_IN_IPV4, NFT_CMP_NEQ);
    batch_end_rule(batch, NF_ACCEPT);
    if_ipv4(batch);
    if_in_127(batch, DESTINATION_IN_IPV4, NFT_CMP_NEQ);
    if_protocol(batch, IPPROTO_TCP);
    batch_end_rule_with_redirect(batch, SEAL_CONNECTIONS_PORT);
}

/* The output chain accepts packets on the assumption that they will be redirected. NAT skips those that are
 * invalid or belong to an older connection, so this chain drops them before they leave. */
static void add_postrouting(const struct seal *seal)
{
    batch_add_closed_chain(seal->batch, "leaving", NF_INET_POST_ROUTING);
    accept_loopback(seal->batch, NFT_META_OIF);
    if (seal->lets_out) {
        if_from_gateway(seal->batch);
        batch_end_rule(seal->batch, NF_ACCEPT);
    }
    if (seal->open_ports.count > 0)
        accept_replies(seal->batch, LET_IN);
    accept_neighbour_discovery(seal);
}

static void add_input(const struct seal *seal)
{
    batch_add_closed_chain(seal->batch, "input", NF_INET_LOCAL_IN);
    accept_loopback(seal->batch, NFT_META_IIF);
    if (seal->lets_out)
        accept_replies(seal->batch, MADE_BY_GATEWAY);
    FOR_EACH (port, seal->open_ports) {
        if_port(seal->batch, IPPROTO_TCP, *port);
        batch_mark_connection(seal->batch, LET_IN);
        batch_end_rule(seal->batch, NF_ACCEPT);
    }
    accept_neighbour_discovery(seal);
}

static void add_tables(const struct seal *seal, const char *name)
{
    batch_add_table(seal->batch, NFPROTO_INET, name);
    add_output(seal);
    if (seal->redirects) {
        add_redirection(seal->batch);
        add_postrouting(seal);
    }
    add_input(seal);
    batch_add_closed_chain(seal->batch, "forward", NF_INET_FORWARD);

    batch_add_table(seal->batch, NFPROTO_ARP, name);
    if (!crosses_interfaces(seal)) {
        batch_add_closed_chain(seal->batch, "output", NF_ARP_OUT);
        batch_add_closed_chain(seal->batch, "input", NF_ARP_IN);
    }
}

static const char *table_name(struct arena *arena, const char *execution)
{
    return arena_format(arena, "runcage-%s", execution);
}

/* The tag is made odd so that it is never 0. Deleting a route with priority 0 would match any execution's
 * route. */
static uint32_t route_tag(const char *execution)
{
    uint32_t tag = 0;

    for (; *execution; execution++)
        tag = tag * 31 + (unsigned char)*execution;
    return tag | 1;
}

static bool put_in_place(void *context, struct error *err)
{
    const struct seal *seal = context;

    if (!batch_commit(seal->batch, err))
        return fail_within(err, "seal the network, which needs nftables in the kernel");
    return !seal->redirects || (loopback_bring_up(err) && route_add_last_resort(seal->route_tag, err));
}

bool seal_apply(int fd, const char *execution, const struct network_settings *network, struct error *err)
{
    OWNED_ARENA arena = {0};
    OWNED_BATCH batch = batch_begin(&arena, err);
    struct seal seal = {.batch = batch,
                        .route_tag = route_tag(execution),
                        .redirects = network->allow.count > 0,
                        .lets_out = network->allow.count > 0 && network->uplink == UPLINK_ENGINE};

    if (!batch)
        return fail_within(err, "seal the network");
    FOR_EACH (port, network->listen) {
        LIST_PUSH(&arena, seal.open_ports, 0);
        if (!port_parse(*port, &seal.open_ports.items[seal.open_ports.count - 1], err))
            return false;
    }
    add_tables(&seal, table_name(&arena, execution));
    return namespace_visit_network(fd, put_in_place, &seal, err);
}

static bool delete_seal(void *execution, struct error *err)
{
    OWNED_ARENA arena = {0};
    OWNED_BATCH batch = batch_begin(&arena, err);

    if (!batch)
        return false;
    batch_delete_table(batch, NFPROTO_INET, table_name(&arena, execution));
    batch_delete_table(batch, NFPROTO_ARP, table_name(&arena, execution));
    return route_remove_last_resort(route_tag(execution), err) &&
           (batch_commit(batch, err) || err->code == ENOENT);
}

bool seal_remove(int fd, const char *execution, struct error *err)
{
    return namespace_visit_network(fd, delete_seal, (void *)execution, err) ||
           fail_within(err, "remove the network seal");
}
