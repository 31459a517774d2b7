/* The gateway's judgements of names and addresses, and its DNS answers. No packet is sent. */
#include "tests/unit/unit.h"

#include "base/text.h"
#include "cmd/gateway/dns_message.h"
#include "cmd/gateway/special.h"
#include "spec/narrowing.h"

#include <arpa/nameser.h>

static struct rules rules;
static struct names names;

static string_list words(const char *text)
{
    string_list list = {0};
    char *rest = arena_strdup(&arena, text);

    while (rest && *rest)
        LIST_PUSH(&arena, list, strsep(&rest, " "));
    return list;
}

static struct address address_from(const char *text)
{
    struct address address;

    if (!address_parse(text, &address))
        fail_msg("%s is not canonical", text);
    return address;
}

static bool is_own(const struct address *address)
{
    return text_equal(address_format(address).text, "11.0.0.1") ||
           text_equal(address_format(address).text, "10.0.0.1");
}

static void given(const char *allow, const char *deny, const char *private_ranges)
{
    const struct gateway_settings settings = {
        .network = {.allow = words(allow), .deny = words(deny), .private_ranges = words(private_ranges)},
        .search = words("svc.cluster.local corp.example")};

    assert_true(rules_parse(&arena, &settings, &rules, &err));
    rules.is_own = is_own;
    names = (struct names){.arena = &arena, .rules = &rules};
}

static enum network_reason resolved(const char *text)
{
    const struct address address = address_from(text);

    return rules_judge_resolved(&rules, &address, 80);
}

static enum network_reason plain(const char *text)
{
    return rules_judge_destination(&rules, &(struct destination){.address = address_from(text), .port = 80});
}

static void assert_special(const char *addresses, bool expected)
{
    const string_list list = words(addresses);

    FOR_EACH (text, list) {
        const struct address address = address_from(*text);

        if (address_is_special(&address) != expected)
            fail_msg("%s is misjudged", *text);
    }
}

static void given_narrowed(const char *allow, const char *allow_out, const char *deny_out)
{
    struct profile profile = {.name = "test", .network.allow = words(allow)};
    bool refused = false;

    assert_true(profile_narrow_network(&profile, words(allow_out), words(deny_out), &refused, &err));
    assert_true(rules_parse(&arena, &(struct gateway_settings){.network = profile.network}, &rules, &err));
    rules.is_own = is_own;
}

TEST(allow_out_beats_deny_out_and_opens_nothing_that_the_profile_keeps_shut)
{
    given_narrowed("0.0.0.0/0:80 [::/0]:80", "8.8.8.8 10.0.0.2", "8.8.0.0/16");
    assert_int_equal(plain("8.8.8.8"), REASON_NONE);
    assert_int_equal(plain("9.9.9.9"), REASON_NONE);
    assert_int_equal(plain("8.8.4.4"), REASON_NARROWED);
    assert_int_equal(plain("64:ff9b::808:404"), REASON_NARROWED);
    assert_int_equal(plain("10.0.0.2"), REASON_SPECIAL_ADDRESS);
    assert_int_equal(plain("2600::1"), REASON_NONE);

    given_narrowed("0.0.0.0/0:80 [::/0]:80", "8.8.8.8", ALL_TRAFFIC);
    assert_int_equal(plain("8.8.8.8"), REASON_NONE);
    assert_int_equal(plain("2600::1"), REASON_NARROWED);
}

static bool is_beyond_profile(const char *allow, const char *hosts)
{
    struct profile profile = {.name = "test", .network.allow = words(allow)};
    bool refused = false;

    return !profile_narrow_network(&profile, words(hosts), words(ALL_TRAFFIC), &refused, &err) && refused;
}

TEST(allow_out_may_name_only_what_one_rule_of_the_profile_covers_whole)
{
    assert_false(is_beyond_profile("*.a.test:443 8.8.0.0/16:53", "*.a.test *.b.a.test B.a.test 8.8.8.0/24"));
    assert_true(is_beyond_profile("*.a.test:443", "a.test"));
    assert_true(is_beyond_profile("b.a.test:443", "*.b.a.test"));
    assert_true(is_beyond_profile("*.b.a.test:443", "*.a.test"));
    assert_true(is_beyond_profile("8.8.0.0/16:53", "8.8.0.0/15"));
    assert_true(is_beyond_profile("0.0.0.0/0:443", "a.test"));
}

TEST(special_ranges_are_special_to_their_edges)
{
    assert_special(
        "0.0.0.0 0.255.255.255 10.0.0.0 10.255.255.255 100.64.0.0 100.100.100.200 100.127.255.255 "
        "127.0.0.1 127.255.255.255 168.63.129.16 169.254.0.0 169.254.169.254 169.254.255.255 "
        "172.16.0.0 172.31.255.255 192.0.0.192 192.0.2.255 192.88.99.1 192.168.0.0 192.168.255.255 "
        "198.18.0.0 198.19.255.255 198.51.100.1 203.0.113.255 224.0.0.0 239.255.255.255 240.0.0.0 "
        "255.255.255.255 :: ::1 100::1 fc00:: fd00:ec2::254 fe80::1 fec0::1 ff02::1 2001:2::1 "
        "2001:db8::1 3fff:fff::1 4000::1 5f00::1",
        true);
    assert_special("1.0.0.0 9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 126.255.255.255 128.0.0.0 "
                   "168.63.129.17 169.253.255.255 169.255.0.0 172.15.255.255 172.32.0.0 192.0.1.0 192.0.3.0 "
                   "192.167.255.255 192.169.0.0 198.17.255.255 198.20.0.0 223.255.255.255 2001:200::1 "
                   "2001:db9::1 2003::1 2a00::1",
                   false);
}

TEST(ipv4_wrapped_in_ipv6_is_special_even_if_it_is_public)
{
    assert_special("::ffff:11.0.0.2 ::11.0.0.2 ::ffff:0:b00:2 64:ff9b::b00:2 64:ff9b:1::b00:2 2002:b00:2:: "
                   "2001:0:b00:2::1",
                   true);
}

TEST(a_name_reaches_a_special_or_own_address_only_through_network_private)
{
    given("0.0.0.0/0:80 10.0.0.0/8:80", "", "");
    assert_int_equal(resolved("11.0.0.2"), REASON_NONE);
    assert_int_equal(resolved("11.0.0.1"), REASON_SPECIAL_ADDRESS);
    assert_int_equal(resolved("10.0.0.2"), REASON_SPECIAL_ADDRESS);
    given("", "10.0.0.3:80 10.0.0.2:81", "10.0.0.0/8 11.0.0.1");
    assert_int_equal(resolved("11.0.0.1"), REASON_NONE);
    assert_int_equal(resolved("10.0.0.2"), REASON_NONE);
    assert_int_equal(resolved("10.0.0.3"), REASON_DENY_RULE);
    assert_int_equal(resolved("169.254.169.254"), REASON_SPECIAL_ADDRESS);
}

TEST(a_listed_wrapper_is_judged_by_what_it_wraps)
{
    given("", "11.0.0.3:80", "64:ff9b::/96 ::ffff:0.0.0.0/96 2002::/16");
    assert_int_equal(resolved("64:ff9b::b00:2"), REASON_NONE);
    assert_int_equal(resolved("64:ff9b::b00:3"), REASON_DENY_RULE);
    assert_int_equal(resolved("64:ff9b::a9fe:a9fe"), REASON_SPECIAL_ADDRESS);
    assert_int_equal(resolved("::ffff:127.0.0.1"), REASON_SPECIAL_ADDRESS);
    assert_int_equal(resolved("2002:a00:2::"), REASON_SPECIAL_ADDRESS);
}

TEST(a_plain_special_address_must_be_named_on_purpose)
{
    given("0.0.0.0/0:80 10.0.0.0/7:80 11.0.0.0/8:80", "", "");
    assert_int_equal(plain("11.0.0.2"), REASON_NONE);
    assert_int_equal(plain("11.0.0.1"), REASON_SPECIAL_ADDRESS);
    assert_int_equal(plain("10.0.0.2"), REASON_SPECIAL_ADDRESS);
    assert_int_equal(plain("169.254.169.254"), REASON_SPECIAL_ADDRESS);
    given("10.0.0.0/8:80 11.0.0.1:80 192.168.0.1:81", "10.0.0.3:80", "192.168.0.0/16");
    assert_int_equal(plain("10.0.0.2"), REASON_NONE);
    assert_int_equal(plain("10.0.0.1"), REASON_SPECIAL_ADDRESS);
    assert_int_equal(plain("11.0.0.1"), REASON_NONE);
    assert_int_equal(plain("10.0.0.3"), REASON_DENY_RULE);
    assert_int_equal(plain("192.168.0.1"), REASON_NOT_ALLOWED);
}

/* In `name`, "|" stands for a dot within a label. */
static struct bytes query_for(const char *name, uint16_t type)
{
    char *query = arena_alloc(&arena, 1, NS_HFIXEDSZ + strlen(name) + 2 + NS_QFIXEDSZ);
    char *next = query + NS_HFIXEDSZ;

    query[0] = 'I', query[1] = 'D', query[2] = query[5] = 1;
    for (char *rest = arena_strdup(&arena, name); rest;) {
        const char *label = strsep(&rest, ".");

        *next++ = (char)strlen(label);
        for (; *label; label++)
            *next++ = (char)(*label == '|' ? '.' : *label);
    }
    next[2] = (char)type;
    next[4] = ns_c_in;
    return (struct bytes){query, (size_t)(next + 1 + NS_QFIXEDSZ - query)};
}

static struct dns_answer answer;

static void assert_answer(const char *name, uint16_t type, int code, int records, enum network_reason denial)
{
    const struct bytes query = query_for(name, type);

    dns_answer_query(&names, (const uint8_t *)query.data, query.length, &answer);
    if ((answer.bytes[3] & 15) != code || answer.bytes[7] != records || answer.denial != denial)
        fail_msg("%s: code %d, %d records, reason %d", name, answer.bytes[3] & 15, answer.bytes[7],
                 answer.denial);
    assert_memory_equal(answer.bytes, "ID", 2);
    assert_memory_equal(answer.bytes + NS_HFIXEDSZ, query.data + NS_HFIXEDSZ, query.length - NS_HFIXEDSZ);
}

static struct destination answered_destination(void)
{
    struct endpoint endpoint = {.address.family = ADDRESS_V4};

    memcpy(endpoint.address.bytes, answer.bytes + answer.length - 4, 4);
    return names_destination(&names, &endpoint);
}

TEST(an_allowed_name_gets_an_address_that_leads_back_to_it)
{
    given("a.example:443 b.example:80 b.example:443", "b.example:443", "");
    assert_answer("A.Example", ns_t_a, ns_r_noerror, 1, REASON_NONE);
    assert_answer("b.example", ns_t_a, ns_r_noerror, 1, REASON_NONE);
    assert_string_equal(answered_destination().host.text, "b.example");
    assert_answer("a.example", ns_t_a, ns_r_noerror, 1, REASON_NONE);
    assert_string_equal(answered_destination().host.text, "a.example");
    assert_answer("a.example", ns_t_aaaa, ns_r_noerror, 0, REASON_NONE);
    assert_answer("a.example", ns_t_txt, ns_r_noerror, 0, REASON_NONE);
    assert_false(names_destination(&names, &(struct endpoint){address_from("198.18.0.3"), 80}).is_name);
    assert_false(names_destination(&names, &(struct endpoint){address_from("198.18.0.0"), 80}).is_name);
}

TEST(any_other_name_does_not_exist)
{
    given("*.a.example:443 db:1 db.corp.example:1", "bad.a.example:443", "");
    assert_answer("b.example", ns_t_txt, ns_r_nxdomain, 0, REASON_NOT_ALLOWED);
    assert_answer("bad.a.example", ns_t_a, ns_r_nxdomain, 0, REASON_DENY_RULE);
    assert_answer("x|a.example", ns_t_a, ns_r_nxdomain, 0, REASON_INVALID_NAME);
    assert_answer("x\n.a.example", ns_t_a, ns_r_nxdomain, 0, REASON_INVALID_NAME);
    assert_string_equal(answer.name.text, "");
    assert_answer("1.0.0.10.in-addr.arpa", ns_t_ptr, ns_r_nxdomain, 0, REASON_NONE);
    assert_answer("x.a.example.svc.cluster.local", ns_t_a, ns_r_nxdomain, 0, REASON_NONE);
    assert_answer("b.example.svc.cluster.local", ns_t_a, ns_r_nxdomain, 0, REASON_NOT_ALLOWED);
    assert_answer("db.corp.example", ns_t_a, ns_r_noerror, 1, REASON_NONE);
}

TEST(a_full_wildcard_leaves_room_for_names_that_are_spelt_out)
{
    given("*.a.example:443 b.example:443", "", "");
    for (int i = 0; i < MAX_WILDCARD_NAMES; i++)
        assert_answer(arena_format(&arena, "%d.a.example", i), ns_t_a, ns_r_noerror, 1, REASON_NONE);
    assert_answer("more.a.example", ns_t_a, ns_r_nxdomain, 0, REASON_TOO_MANY_NAMES);
    assert_answer("b.example", ns_t_a, ns_r_noerror, 1, REASON_NONE);
}

/* Each is a block of its own under AddressSanitizer, so that reading past it is seen. */
TEST(a_damaged_query_gets_no_address_for_a_denied_name)
{
    given("a.example:443", "", "");
    for (int round = 0; round < 20000; round++) {
        const struct bytes query = query_for(PICK("a.example", "b.a.example"), ns_t_a);
        const size_t length = pick(4) > 0 ? query.length : pick(query.length);
        uint8_t *damaged = memcpy(arena_alloc(&arena, length, 1), query.data, length);

        for (uint64_t i = pick(3); i > 0 && length > 0; i--)
            damaged[pick(length)] = (uint8_t)(pick(2) ? 0xc0 : pick(256));
        dns_answer_query(&names, damaged, length, &answer);
        if (answer.bytes[7] > 0)
            assert_string_equal(answered_destination().host.text, "a.example");
    }
    assert_int_equal(names.known.count, 1);
}

SUITE(egress, CASE(special_ranges_are_special_to_their_edges),
      CASE(allow_out_beats_deny_out_and_opens_nothing_that_the_profile_keeps_shut),
      CASE(allow_out_may_name_only_what_one_rule_of_the_profile_covers_whole),
      CASE(ipv4_wrapped_in_ipv6_is_special_even_if_it_is_public),
      CASE(a_name_reaches_a_special_or_own_address_only_through_network_private),
      CASE(a_listed_wrapper_is_judged_by_what_it_wraps),
      CASE(a_plain_special_address_must_be_named_on_purpose),
      CASE(an_allowed_name_gets_an_address_that_leads_back_to_it), CASE(any_other_name_does_not_exist),
      CASE(a_full_wildcard_leaves_room_for_names_that_are_spelt_out),
      CASE(a_damaged_query_gets_no_address_for_a_denied_name));
