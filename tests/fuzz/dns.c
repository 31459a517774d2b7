/* A workload's DNS queries, one in each section. c-ares reads the answers, as a resolver would. */
#include "tests/fuzz/support/fuzz.h"

#include "cmd/gateway/dns_message.h"

#define CARES_NO_DEPRECATED
#include <ares.h>
#include <arpa/nameser.h>
#include <netdb.h>

static const struct rules *the_rules(void)
{
    static const char *allow[] = {"pypi.example:443", "*.cdn.example:443"};
    static const char *deny[] = {"bad.cdn.example:443"};
    static const char *search[] = {"svc.cdn.example"};
    static const struct gateway_settings settings = {
        .network = {.allow = {allow, COUNT_OF(allow), 0}, .deny = {deny, COUNT_OF(deny), 0}},
        .search = {search, COUNT_OF(search), 0}};
    static struct arena lasting;
    static struct rules rules;

    if (rules.allow.count == 0)
        require(rules_parse(&lasting, &settings, &rules, &err));
    return &rules;
}

static bool is_allowed(const char *name)
{
    return text_equal(name, "pypi.example") ||
           (strlen(name) > strlen(".cdn.example") && !text_equal(name, "bad.cdn.example") &&
            text_equal(name + strlen(name) - strlen(".cdn.example"), ".cdn.example"));
}

/* An address is given for an allowed name alone, and leads back to that name. */
static void check_address(const struct names *names, const struct dns_answer *answer)
{
    struct endpoint endpoint = {.address.family = ADDRESS_V4, .port = 443};
    struct hostent *host = NULL;

    require(answer->denial == REASON_NONE && is_allowed(answer->name.text));
    require(ares_parse_a_reply(answer->bytes, (int)answer->length, &host, NULL, NULL) == ARES_SUCCESS);
    require(host->h_addr_list[0] && strcasecmp(host->h_name, answer->name.text) == 0);
    memcpy(endpoint.address.bytes, host->h_addr_list[0], NS_INADDRSZ);
    ares_free_hostent(host);

    const struct destination destination = names_destination(names, &endpoint);
    require(destination.is_name && text_equal(destination.host.text, answer->name.text));
}

void fuzz_one(struct arena *arena, struct bytes input)
{
    enum { ANSWER_COUNT_AT = 7, RECORD_BYTES = 16 };
    struct names names = {.arena = arena, .rules = the_rules()};
    struct dns_answer *answer = arena_alloc(arena, 1, sizeof *answer);

    while (input.length > 0) {
        const struct bytes section = next_section(arena, &input);
        const uint8_t *query = memcpy(arena_alloc(arena, section.length, 1), section.data, section.length);

        dns_answer_query(&names, query, section.length, answer);
        if (answer->length == 0)
            continue;
        require(answer->length <= MAX_DNS_BYTES && answer->length <= section.length + RECORD_BYTES);
        require(memcmp(answer->bytes, query, 2) == 0 && text_is_printable(answer->name.text));
        if (answer->bytes[ANSWER_COUNT_AT] > 0)
            check_address(&names, answer);
    }
}
