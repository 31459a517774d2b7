/* Parses host names, network rules, resolvers and proxies. */
#include "spec/network.h"

#include "base/number.h"
#include "base/text.h"

#include <string.h>

enum { MAX_LABEL_BYTES = 63, DNS_PORT = 53 };

/* Hexadecimal counts too, because inet_aton would read a name such as "0x7f" as an address. */
static bool is_number(const char *label)
{
    const bool hex = text_starts_with(label, "0x");
    const char *digits = hex ? label + 2 : label;

    return !digits[strspn(digits, hex ? "0123456789abcdef" : "0123456789")];
}

bool host_name_parse(const char *text, size_t length, struct host_name *name)
{
    size_t label = 0;

    *name = (struct host_name){""};
    if (length > 0 && text[length - 1] == '.')
        length--;
    if (length > MAX_NAME_BYTES)
        return false;
    for (size_t i = 0; i < length; i++) {
        const char c = (char)(text[i] >= 'A' && text[i] <= 'Z' ? text[i] - 'A' + 'a' : text[i]);
        const bool in_label = (c >= 'a' && c <= 'z') || (c >= '0' && c <= '9') || c == '-' || c == '_';

        if (in_label ? i - label >= MAX_LABEL_BYTES : c != '.' || i == label)
            return false;
        if (!in_label)
            label = i + 1;
        name->text[i] = c;
    }
    return !is_number(name->text + label);
}

bool port_parse(const char *text, uint16_t *port, struct error *err)
{
    uint64_t number = 0;

    if (!number_parse_u64(text, &number) || text[0] == '0' || number > UINT16_MAX)
        return fail(err, "\"%.40s\" is not a port: expected a number from 1 to 65535", text);
    *port = (uint16_t)number;
    return true;
}

/* The brackets may stand around the address or around the whole range. */
static bool parse_bracketed(struct arena *arena, const char *host, struct address_range *range)
{
    const char *end = strchr(host, ']');

    return end && (!end[1] || end[1] == '/') &&
           range_parse(arena_format(arena, "%.*s%s", (int)(end - host - 1), host + 1, end + 1), range) &&
           range->first.family == ADDRESS_V6;
}

static bool parse_host(struct arena *arena, const char *host, struct network_rule *rule, struct error *err)
{
    const bool wild = text_starts_with(host, "*.");
    const char *name = wild ? host + 2 : host;

    rule->kind = RULE_RANGE;
    if (host[0] == '[' ? parse_bracketed(arena, host, &rule->range)
                       : (!strchr(host, ':') || strchr(host, '/')) && range_parse(host, &rule->range))
        return true;
    rule->kind = wild ? RULE_WILDCARD : RULE_NAME;

    const bool valid = host_name_parse(name, strlen(name), &rule->name);
    if (text_equal(host, "*") || (valid && wild && !strchr(rule->name.text, '.')))
        return fail(err, "\"%.80s\" is too wide: a wildcard needs two labels after it, as in *.example.com",
                    host);
    return valid ||
           fail(err,
                "\"%.80s\" is not a host name (example.com, *.example.com) or an address or range in "
                "canonical form (192.0.2.1, 192.0.2.0/24, [2001:db8::1])",
                host);
}

bool rule_parse(const char *text, struct network_rule *rule, struct error *err)
{
    OWNED_ARENA arena = {0};
    const char *colon = strrchr(text, ':');

    *rule = (struct network_rule){0};
    if (strstr(text, "://"))
        return fail(err, "expected HOST:PORT, such as example.com:443, and not a URL");
    if (!colon || strpbrk(colon, "]/"))
        return fail(err, "\"%.80s\" has no port: expected HOST:PORT, such as example.com:443", text);
    return parse_host(&arena, arena_strndup(&arena, text, (size_t)(colon - text)), rule, err) &&
           port_parse(colon + 1, &rule->port, err);
}

bool hosts_parse(const char *text, struct network_rule *hosts, struct error *err)
{
    OWNED_ARENA arena = {0};

    *hosts = (struct network_rule){.kind = RULE_RANGE};
    return range_parse(text, &hosts->range) || parse_host(&arena, text, hosts, err);
}

bool hosts_are_all(const struct network_rule *hosts)
{
    return hosts->kind == RULE_RANGE && hosts->range.prefix == 0 && hosts->range.first.family == ADDRESS_V4;
}

bool rule_covers_name(const struct network_rule *rule, const struct host_name *name)
{
    const size_t length = strlen(name->text);
    const size_t suffix = strlen(rule->name.text);

    if (rule->kind != RULE_WILDCARD)
        return rule->kind == RULE_NAME && text_equal(rule->name.text, name->text);
    return length > suffix + 1 && name->text[length - suffix - 1] == '.' &&
           text_equal(name->text + length - suffix, rule->name.text);
}

bool rule_covers_address(const struct network_rule *rule, const struct address *address)
{
    return rule->kind == RULE_RANGE && range_contains(&rule->range, address);
}

bool endpoint_parse(const char *text, struct endpoint *endpoint, struct error *err)
{
    struct network_rule rule;

    if (strchr(text, '/') || !rule_parse(text, &rule, err) || rule.kind != RULE_RANGE)
        return fail(err, "expected an address and a port, such as 127.0.0.1:8080 or [::1]:8080");
    *endpoint = (struct endpoint){rule.range.first, rule.port};
    return true;
}

bool resolver_parse(const char *text, struct endpoint *resolver, struct error *err)
{
    resolver->port = DNS_PORT;
    return address_parse(text, &resolver->address) || endpoint_parse(text, resolver, err) ||
           fail(err, "expected an address, with or without a port: 192.0.2.1 or [2001:db8::1]:5353");
}

bool proxy_parse(const char *text, struct network_rule *proxy, struct error *err)
{
    OWNED_ARENA arena = {0};
    char *place = arena_strdup(&arena, text + (text_starts_with(text, "http://") ? strlen("http://") : 0));
    char *slash = strchr(place, '/');

    if (slash && !slash[1])
        *slash = '\0';
    if (strchr(place, '@'))
        return fail(err, "a proxy that needs a user name or a password is not supported");
    return (!strchr(place, '/') && rule_parse(place, proxy, err) && proxy->kind != RULE_WILDCARD) ||
           fail(err, "expected http://HOST:PORT");
}
