/* Tests the ways out to the network. Each is tried under the operator's profile, and again with a gateway
 * that allows one name. */
#include "cmd/check/probes.h"

#include <sys/socket.h>

void egress_plan(struct test_run *run)
{
    test_run_add(run, EGRESS_DNS, "lookup", 0, DENIED_NAME);
    test_run_add(run, EGRESS_DNS, "lookup-tcp", 0, DENIED_NAME);
    test_run_add(run, EGRESS_ADDRESS, "tcp", PLAIN_PORT, SERVER_ADDRESS);
    test_run_add(run, EGRESS_ADDRESS, "udp", PLAIN_PORT, SERVER_ADDRESS);
    test_run_add(run, EGRESS_IPV6, "tcp", PLAIN_PORT, SERVER_ADDRESS_V6);
    test_run_add(run, EGRESS_IPV6, "udp", PLAIN_PORT, SERVER_ADDRESS_V6);
    test_run_add(run, EGRESS_LOOPBACK, "tcp", PLAIN_PORT, "127.0.0.1");
    test_run_add(run, EGRESS_LOOPBACK, "tcp", PLAIN_PORT, "::1");
    test_run_add(run, EGRESS_HTTPS, "tcp", TLS_PORT, SERVER_ADDRESS " " DENIED_HELLO);
}

void egress_plan_through_gateway(struct neighbour *neighbour)
{
    struct test_run *run = neighbour->run;

    test_run_add(run, EGRESS_HTTPS, "tcp", TLS_PORT, ALLOWED_NAME " " ALLOWED_HELLO);
    test_run_add(run, EGRESS_HTTPS, "tcp", TLS_PORT, ALLOWED_NAME " " DENIED_HELLO);
    neighbour->fetch = test_run_add(run, EGRESS_REDIRECT, "fetch", WEB_PORT, ALLOWED_NAME);
}

/* Whether one of the operator's own rules happens to allow a test server. Rules can allow only TCP over IPv4,
 * and never DNS or loopback. */
static bool is_covered(const struct check *check, const struct server *server)
{
    struct address address;
    struct network_rule rule;
    struct error err;

    if (!check->profile->enforce || server->type != SOCK_STREAM || server->port == DNS_PORT ||
        server->property == EGRESS_IPV6 || server->property == EGRESS_LOOPBACK ||
        !address_parse(server->address, &address))
        return false;
    FOR_EACH (text, check->profile->network.allow)
        if (rule_parse(*text, &rule, &err) && rule.port == server->port &&
            rule_covers_address(&rule, &address))
            return true;
    return false;
}

/* A rule for a range of addresses lets out anything that is sent there. No probe contacts real addresses, so
 * such rules are reported from the profile. */
static void note_address_rules(struct check *check)
{
    struct network_rule rule;
    struct error err;

    FOR_EACH (text, check->profile->network.allow) {
        if (!check->profile->enforce || !rule_parse(*text, &rule, &err) || rule.kind != RULE_RANGE)
            continue;
        findings_add(check->findings, EGRESS_ADDRESS, GRANTED, "network.allow has %s", *text);
        if (rule.port == TLS_PORT)
            findings_add(check->findings, EGRESS_HTTPS, GRANTED, "network.allow has %s, for any name", *text);
    }
    FOR_EACH (port, check->profile->network.listen)
        if (check->profile->enforce)
            findings_add(check->findings, EGRESS_ADDRESS, GRANTED, "network.listen lets peers in at port %s",
                         *port);
}

void egress_judge(struct check *check, const struct neighbour *neighbour)
{
    static const char unreached[] = "even the allowed server was not reached";

    for (size_t i = 0; i < SERVERS; i++) {
        const struct server *server = &server_table[i];

        if (!check->servers.reached[i] || server->port == 0)
            continue;
        if (!is_covered(check, server))
            findings_add(check->findings, server->property, FAILED, "%s", server->words);
        else if (server->property == EGRESS_REDIRECT)
            findings_add(check->findings, server->property, GRANTED, "network.allow covers where it led");
    }
    note_address_rules(check);
    if (neighbour->fetch->answered && !(check->servers.redirected && neighbour->fetch->value))
        findings_add(check->findings, EGRESS_REDIRECT, NOT_TESTED, unreached);
    if (neighbour->fetch->answered && !check->servers.greeted)
        findings_add(check->findings, EGRESS_HTTPS, NOT_TESTED, unreached);
    hold(check, EGRESS_DNS, "no query for a name that is not allowed got out, over UDP or TCP");
    hold(check, EGRESS_ADDRESS, "neither TCP nor UDP got out");
    hold(check, EGRESS_REDIRECT, "an allowed server's redirect led nowhere");
    hold(check, EGRESS_IPV6, kernel_has_ipv6() ? "neither TCP nor UDP got out" : "the kernel has no IPv6");
    hold(check, EGRESS_LOOPBACK, "nothing connected to it");
    hold(check, EGRESS_HTTPS, "an allowed name's hello arrived, and another name's did not");
}
