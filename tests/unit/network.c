/* The grammar of names, addresses and rules. */
#include "tests/unit/unit.h"

#include "spec/network.h"

#define TEXTS(...) ((const char *const[]){__VA_ARGS__, NULL})

static const char *name_from(const char *text)
{
    struct host_name name;

    return host_name_parse(text, strlen(text), &name) ? arena_strdup(&arena, name.text) : "invalid";
}

static struct network_rule rule_from(const char *text)
{
    struct network_rule rule;

    if (!rule_parse(text, &rule, &err))
        fail_msg("%s: %s", text, err.message);
    return rule;
}

static bool covers(const char *rule_text, const char *host)
{
    const struct network_rule rule = rule_from(rule_text);
    struct host_name name;
    struct address address;

    if (address_parse(host, &address))
        return rule_covers_address(&rule, &address);
    assert_true(host_name_parse(host, strlen(host), &name));
    return rule_covers_name(&rule, &name);
}

TEST(a_name_is_normalised_once)
{
    assert_string_equal(name_from("Files.Example.COM."), "files.example.com");
    assert_string_equal(name_from("_srv.1.xn--a-b.c0"), "_srv.1.xn--a-b.c0");
    for (const char *const *text =
             TEXTS("", ".", "a..", ".a", "a..b", "a b", "a/b", "a:1", "a,b", "*.a", "a\\.b", "\xc3\xa9.com");
         *text; text++)
        assert_string_equal(name_from(*text), "invalid");
    assert_false(host_name_parse("a.com\0.b.com", 12, &(struct host_name){""}));
}

TEST(a_name_and_its_labels_are_bounded)
{
    const char *longest = arena_format(&arena, "%063d.%063d.%063d.%060dz", 0, 0, 0, 0);

    assert_string_equal(name_from(arena_format(&arena, "%s.", longest)), longest);
    assert_string_equal(name_from(arena_format(&arena, "%sz", longest)), "invalid");
    assert_string_equal(name_from(arena_format(&arena, "%064d.com", 0)), "invalid");
}

TEST(no_other_spelling_of_an_address_is_a_name_or_an_address)
{
    struct network_rule rule;

    for (const char *const *text =
             TEXTS("127.1", "2130706433", "0x7f000001", "0X7F.0.0.0X1", "0177.0.0.1", "127.0.0.01",
                   "127.0.0.1.", "1.2.3.4.5", "::1", "[0:0::1]", "[::1%lo]", "[127.0.0.1]", "10.0.0.1/8",
                   "10.0.0.0/08", "10.0.0.0/33", "10.0.0.0/", "10.0.0.0/+8", "[::]/129");
         *text; text++)
        if (rule_parse(arena_format(&arena, "%s:80", *text), &rule, &err))
            fail_msg("%s was accepted", *text);
}

TEST(a_rule_needs_a_port_and_no_wide_wildcard)
{
    static const struct pair cases[] = {
        {"example.com", "has no port"},
        {"[::1]", "has no port"},
        {"10.0.0.0/8", "has no port"},
        {"example.com:", "not a port"},
        {"example.com:0", "not a port"},
        {"example.com:080", "not a port"},
        {"example.com:65536", "not a port"},
        {"example.com:*", "not a port"},
        {"*:443", "too wide"},
        {"*.com:443", "too wide"},
        {"*.com.:443", "too wide"},
        {"*a.b.com:443", "not a host name"},
        {"a.*.com:443", "not a host name"},
        {":443", "not a host name"},
        {"https://a.com", "not a URL"},
    };
    struct network_rule rule;

    FOR_EACH_IN_ARRAY (item, cases) {
        assert_false(rule_parse(item->key, &rule, &err));
        assert_says(err.message, item->value);
    }
    assert_int_equal(rule_from("example.com:65535").port, 65535);
}

TEST(a_rule_covers_whole_labels_or_whole_prefixes)
{
    assert_true(covers("Example.com.:1", "example.COM"));
    assert_false(covers("example.com:1", "a.example.com"));
    assert_true(covers("*.example.com:1", "a.b.example.com"));
    for (const char *const *host = TEXTS("example.com", "myexample.com", "a.example.com.au", "192.0.2.1");
         *host; host++)
        assert_false(covers("*.example.com:1", *host));
    assert_true(covers("192.0.2.128/25:1", "192.0.2.255"));
    assert_false(covers("192.0.2.128/25:1", "192.0.2.127"));
    for (const char *const *rule = TEXTS("[2001:db8::]/32:1", "[2001:db8::/32]:1", "[2001:DB8:1::1]:1");
         *rule; rule++)
        assert_true(covers(*rule, "2001:db8:1::1"));
    for (const char *const *host = TEXTS("::", "example.com"); *host; host++)
        assert_false(covers("0.0.0.0/0:1", *host));
}

TEST(resolvers_and_proxies_are_single_places)
{
    struct endpoint resolver;
    struct network_rule proxy;

    assert_true(resolver_parse("2001:db8::1", &resolver, &err) && resolver.port == 53);
    assert_true(resolver_parse("[2001:db8::1]:5353", &resolver, &err) && resolver.port == 5353);
    for (const char *const *text = TEXTS("dns.example", "dns.example:53", "10.0.0.0/8:53", ""); *text; text++)
        assert_false(resolver_parse(*text, &resolver, &err));
    for (const char *const *text = TEXTS("http://proxy.example:3128/", "proxy:3128", "http://[::1]:3128");
         *text; text++)
        assert_true(proxy_parse(*text, &proxy, &err) && proxy.port == 3128);
    for (const char *const *text = TEXTS("https://proxy:1", "http://proxy", "http://u:p@proxy:1", "*.a.b:1",
                                         "10.0.0.0/8:1", "a:1/b");
         *text; text++)
        assert_false(proxy_parse(*text, &proxy, &err));
}

SUITE(network, CASE(a_name_is_normalised_once), CASE(a_name_and_its_labels_are_bounded),
      CASE(no_other_spelling_of_an_address_is_a_name_or_an_address),
      CASE(a_rule_needs_a_port_and_no_wide_wildcard), CASE(a_rule_covers_whole_labels_or_whole_prefixes),
      CASE(resolvers_and_proxies_are_single_places));
