/* Parses the network rules, and judges names and addresses by them. */
#include "cmd/gateway/rules.h"

#include "cmd/gateway/special.h"

#include <string.h>

typedef bool rule_parser(const char *text, struct network_rule *rule, struct error *err);

static bool parse_list(struct arena *arena, string_list texts, rule_parser *parse, rule_list *list,
                       struct error *err)
{
    FOR_EACH (text, texts) {
        struct network_rule rule;

        if (!parse(*text, &rule, err))
            return false;
        LIST_PUSH(arena, *list, rule);
    }
    return true;
}

bool rules_parse(struct arena *arena, const struct gateway_settings *settings, struct rules *rules,
                 struct error *err)
{
    struct address_range range;
    struct host_name domain;

    *rules = (struct rules){0};
    FOR_EACH (text, settings->network.private_ranges) {
        if (!range_parse(*text, &range))
            return fail(err, "\"%s\" is not a range of addresses", *text);
        LIST_PUSH(arena, rules->private_ranges, range);
    }
    FOR_EACH (text, settings->search)
        if (host_name_parse(*text, strlen(*text), &domain))
            LIST_PUSH(arena, rules->search, domain);
    FOR_EACH (credential, settings->credentials) {
        struct bound_credential bound = {.credential = credential};

        if (strpbrk(credential->value, "\r\n"))
            return fail(err, "secret %s has a line break, so it cannot be a header", credential->name);
        if (!parse_list(arena, credential->hosts, rule_parse, &bound.hosts, err))
            return false;
        LIST_PUSH(arena, rules->credentials, bound);
    }
    return parse_list(arena, settings->network.allow, rule_parse, &rules->allow, err) &&
           parse_list(arena, settings->network.deny, rule_parse, &rules->deny, err) &&
           parse_list(arena, settings->network.allow_out, hosts_parse, &rules->allow_out, err) &&
           parse_list(arena, settings->network.deny_out, hosts_parse, &rules->deny_out, err);
}

static bool covers(const struct network_rule *rule, const struct destination *destination)
{
    return rule->port == destination->port &&
           (destination->is_name ? rule_covers_name(rule, &destination->host)
                                 : rule_covers_address(rule, &destination->address));
}

static bool any_covers(rule_list list, const struct destination *destination)
{
    FOR_EACH (rule, list)
        if (covers(rule, destination))
            return true;
    return false;
}

/* An IPv6 address that wraps an IPv4 one leads to that, so a range that denies the one denies the other. */
bool rules_narrow_out(const struct rules *rules, const struct host_name *name, const struct address *address)
{
    struct address inner;
    const bool wraps = address && address_unwrap(address, &inner);

    FOR_EACH (hosts, rules->allow_out)
        if ((name && rule_covers_name(hosts, name)) || (address && rule_covers_address(hosts, address)))
            return false;
    FOR_EACH (hosts, rules->deny_out)
        if (hosts_are_all(hosts) || (address && rule_covers_address(hosts, address)) ||
            (wraps && rule_covers_address(hosts, &inner)))
            return true;
    return false;
}

enum network_reason rules_judge_lookup(const struct rules *rules, const struct host_name *name)
{
    struct destination destination = {.is_name = true, .host = *name};

    FOR_EACH (rule, rules->allow) {
        destination.port = rule->port;
        if (covers(rule, &destination) && !any_covers(rules->deny, &destination))
            return rules_narrow_out(rules, name, NULL) ? REASON_NARROWED : REASON_NONE;
    }
    FOR_EACH (rule, rules->deny)
        if (rule_covers_name(rule, name))
            return REASON_DENY_RULE;
    return REASON_NOT_ALLOWED;
}

/* Whether an allow rule is specific enough to open a special address without network.private. A wide rule
 * such as 0.0.0.0/0 is taken to mean the Internet only. A rule for a private subnet opens the machines in it,
 * but not the host's own address. A rule for one address always opens it. */
static bool is_named_on_purpose(const struct rules *rules, const struct destination *destination)
{
    bool within_special = false;

    FOR_EACH (rule, rules->allow) {
        if (!covers(rule, destination))
            continue;
        if (rule->range.prefix == address_bits(&destination->address))
            return true;
        within_special |= range_is_special(&rule->range);
    }
    return within_special && !rules->is_own(&destination->address);
}

enum network_reason rules_judge_destination(const struct rules *rules, const struct destination *destination)
{
    if (any_covers(rules->deny, destination))
        return REASON_DENY_RULE;
    if (!any_covers(rules->allow, destination))
        return REASON_NOT_ALLOWED;
    if (destination->is_name ? rules_narrow_out(rules, &destination->host, NULL)
                             : rules_narrow_out(rules, NULL, &destination->address))
        return REASON_NARROWED;
    if (destination->is_name || is_named_on_purpose(rules, destination))
        return REASON_NONE;
    return rules_judge_resolved(rules, &destination->address, destination->port);
}

enum network_reason rules_judge_resolved(const struct rules *rules, const struct address *address,
                                         uint16_t port)
{
    struct address inner;
    bool is_private = false;

    if (any_covers(rules->deny, &(struct destination){.address = *address, .port = port}))
        return REASON_DENY_RULE;
    FOR_EACH (range, rules->private_ranges)
        is_private |= range_contains(range, address);
    if (!is_private && (address_is_special(address) || rules->is_own(address)))
        return REASON_SPECIAL_ADDRESS;

    /* An IPv6 address that wraps an IPv4 one is judged as that too. Otherwise a rule for the NAT64 prefix
     * would open the metadata service behind it. */
    return address_unwrap(address, &inner) ? rules_judge_resolved(rules, &inner, port) : REASON_NONE;
}

bool rules_spell_out(const struct rules *rules, const struct host_name *name)
{
    FOR_EACH (rule, rules->allow)
        if (rule->kind == RULE_NAME && rule_covers_name(rule, name))
            return true;
    return false;
}

bool rules_is_search_attempt(const struct rules *rules, const struct host_name *name)
{
    FOR_EACH (domain, rules->search) {
        struct host_name stem;

        if (rule_covers_name(&(struct network_rule){.kind = RULE_WILDCARD, .name = *domain}, name) &&
            host_name_parse(name->text, strlen(name->text) - strlen(domain->text), &stem) &&
            rules_judge_lookup(rules, &stem) == REASON_NONE)
            return !rules_spell_out(rules, name);
    }
    return false;
}

bool credentials_set_header(credential_list credentials, const char *header)
{
    FOR_EACH (credential, credentials)
        if (strcasecmp(credential->header, header) == 0)
            return true;
    return false;
}

credential_list rules_credentials(struct arena *arena, const struct rules *rules,
                                  const struct destination *destination)
{
    credential_list due = {0};

    FOR_EACH (bound, rules->credentials)
        if (any_covers(bound->hosts, destination))
            LIST_PUSH(arena, due, *bound->credential);
    return due;
}
