/* Parses a workload's DNS query, and builds the answer. */
#include "cmd/gateway/dns_message.h"

#define CARES_NO_DEPRECATED
#include <ares.h>
#include <arpa/nameser.h>
#include <string.h>

/* Offsets into the DNS header, and then the flags in the two bytes that follow the ID. */
enum { FLAGS_AT = 2, CODE_AT = 3, QUESTIONS_AT = 4, ANSWERS_AT = 6 };
enum { IS_RESPONSE = 0x80, OPCODE = 0x78, AUTHORITATIVE = 0x04, WANTS_RECURSION = 0x01, RECURSES = 0x80 };

static uint16_t read_u16(const uint8_t *bytes)
{
    return (uint16_t)(bytes[0] << 8 | bytes[1]);
}

static void append(struct dns_answer *answer, const void *bytes, size_t length)
{
    memcpy(answer->bytes + answer->length, bytes, length);
    answer->length += length;
}

/* Copies the question into the answer as it was asked, since some resolvers check the letter case. */
static bool take_question(const uint8_t *query, size_t length, struct dns_answer *answer, uint16_t *class)
{
    const uint8_t *question = query + NS_HFIXEDSZ;
    char *text = NULL;
    long encoded = 0;

    if (read_u16(query + QUESTIONS_AT) != 1 ||
        ares_expand_name(question, query, (int)length, &text, &encoded) != ARES_SUCCESS)
        return false;

    /* c-ares escapes a dot or an unusual byte within a label with a backslash, which no valid name has. But
     * it leaves a label of one NUL as it is, which would cut the text short. So the lengths must agree
     * too. */
    if (!host_name_parse(text, strlen(text), &answer->name) ||
        (size_t)encoded != strlen(answer->name.text) + 2)
        answer->name = (struct host_name){""};
    ares_free_string(text);
    if (encoded > NS_MAXCDNAME || NS_HFIXEDSZ + (size_t)encoded + NS_QFIXEDSZ > length)
        return false;
    answer->type = read_u16(question + encoded);
    *class = read_u16(question + encoded + 2);
    answer->bytes[QUESTIONS_AT + 1] = 1;
    append(answer, question, (size_t)encoded + NS_QFIXEDSZ);
    return true;
}

/* Many programs ask what their own address is called, and go on without an answer. Such a query is not
 * reported as a denial. */
static bool is_reverse_lookup(const struct dns_answer *answer)
{
    static const struct network_rule zones[] = {{.kind = RULE_WILDCARD, .name = {"in-addr.arpa"}},
                                                {.kind = RULE_WILDCARD, .name = {"ip6.arpa"}}};

    return answer->type == ns_t_ptr &&
           (rule_covers_name(&zones[0], &answer->name) || rule_covers_name(&zones[1], &answer->name));
}

static ns_rcode add_address(struct names *names, struct dns_answer *answer)
{
    /* A pointer to the question's name, the type, the class, 60 seconds to live, and four bytes to come. */
    static const uint8_t record[] = {NS_CMPRSFLGS, NS_HFIXEDSZ, 0, ns_t_a, 0, ns_c_in, 0, 0, 0, 60, 0, 4};
    struct address address;

    if (!names_assign(names, &answer->name, &address)) {
        answer->denial = REASON_TOO_MANY_NAMES;
        return ns_r_nxdomain;
    }
    answer->bytes[ANSWERS_AT + 1] = 1;
    append(answer, record, sizeof record);
    append(answer, address.bytes, NS_INADDRSZ);
    return ns_r_noerror;
}

static ns_rcode decide(struct names *names, const uint8_t *query, size_t length, struct dns_answer *answer)
{
    uint16_t class = 0;

    if (query[FLAGS_AT] & OPCODE)
        return ns_r_notimpl;
    if (!take_question(query, length, answer, &class))
        return ns_r_formerr;
    if (is_reverse_lookup(answer) || rules_is_search_attempt(names->rules, &answer->name))
        return ns_r_nxdomain;
    answer->denial =
        *answer->name.text ? rules_judge_lookup(names->rules, &answer->name) : REASON_INVALID_NAME;
    if (answer->denial != REASON_NONE)
        return ns_r_nxdomain;
    return answer->type == ns_t_a && class == ns_c_in ? add_address(names, answer) : ns_r_noerror;
}

void dns_answer_query(struct names *names, const uint8_t *query, size_t length, struct dns_answer *answer)
{
    *answer = (struct dns_answer){0};
    if (length < NS_HFIXEDSZ || (query[FLAGS_AT] & IS_RESPONSE))
        return;
    memcpy(answer->bytes, query, FLAGS_AT);
    answer->length = NS_HFIXEDSZ;
    answer->bytes[FLAGS_AT] = IS_RESPONSE | AUTHORITATIVE | (query[FLAGS_AT] & (OPCODE | WANTS_RECURSION));

    const ns_rcode code = decide(names, query, length, answer);
    answer->bytes[CODE_AT] = (uint8_t)(RECURSES | code);
}
