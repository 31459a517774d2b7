#include "spec/narrowing.h"

#include "base/text.h"

/* Whether `outer` covers every host of `inner`. Ports play no part. */
static bool includes(const struct network_rule *outer, const struct network_rule *inner)
{
    if (inner->kind == RULE_RANGE)
        return rule_covers_address(outer, &inner->range.first) && outer->range.prefix <= inner->range.prefix;
    if (inner->kind == RULE_NAME)
        return rule_covers_name(outer, &inner->name);
    return outer->kind == RULE_WILDCARD &&
           (text_equal(outer->name.text, inner->name.text) || rule_covers_name(outer, &inner->name));
}

/* `text` is one of the profile's rules, which were checked when the policy was read. */
static bool rule_includes(const char *text, const struct network_rule *hosts, uint16_t *port)
{
    struct network_rule rule;

    if (!rule_parse(text, &rule, &(struct error){0}))
        return false;
    *port = rule.port;
    return includes(&rule, hosts);
}

static bool is_denied(const struct network_settings *network, const struct network_rule *hosts, uint16_t port)
{
    uint16_t denied_port = 0;

    FOR_EACH (rule, network->deny)
        if (rule_includes(*rule, hosts, &denied_port) && denied_port == port)
            return true;
    return false;
}

/* Returns the policy key that keeps the hosts out of reach on every port, or NULL. */
static const char *key_against(const struct network_settings *network, const struct network_rule *hosts)
{
    const char *key = "network.allow";
    uint16_t port = 0;

    FOR_EACH (rule, network->allow) {
        if (!rule_includes(*rule, hosts, &port))
            continue;
        if (!is_denied(network, hosts, port))
            return NULL;
        key = "network.deny";
    }
    return key;
}

static bool check_denied(string_list deny_out, bool *denies_all, struct error *err)
{
    struct network_rule hosts;

    FOR_EACH (text, deny_out) {
        if (!hosts_parse(*text, &hosts, err))
            return fail_within(err, "denyOut");
        if (hosts.kind != RULE_RANGE)
            return fail(err, "denyOut: \"%.80s\" is a name, and only addresses and ranges can be denied",
                        *text);
        *denies_all |= hosts_are_all(&hosts);
    }
    return true;
}

bool profile_narrow_network(struct profile *profile, string_list allow_out, string_list deny_out,
                            bool *refused, struct error *err)
{
    struct network_rule hosts;
    bool denies_all = false;

    *refused = false;
    if (allow_out.count > MAX_NARROWING_ITEMS || deny_out.count > MAX_NARROWING_ITEMS)
        return fail(err, "allowOut and denyOut may each have %d entries", MAX_NARROWING_ITEMS);
    if (!check_denied(deny_out, &denies_all, err))
        return false;
    FOR_EACH (text, allow_out) {
        if (!hosts_parse(*text, &hosts, err))
            return fail_within(err, "allowOut");

        const char *key = key_against(&profile->network, &hosts);
        *refused = key != NULL;
        if (key)
            return fail(err,
                        "refused by profile \"%s\": allowOut names %s, which the profile does not allow (%s)",
                        profile->name, *text, key);
        if (hosts.kind != RULE_RANGE && !denies_all)
            return fail(err, "allowOut: the name %s narrows nothing unless denyOut has " ALL_TRAFFIC, *text);
    }
    profile->network.allow_out = allow_out;
    profile->network.deny_out = deny_out;
    return true;
}
