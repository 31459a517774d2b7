/* Adds up the gateway's decisions and losses, and puts them into the words of the receipt. */
#include "libcontainer-c/egress/totals.h"

#include "base/text.h"

#include <inttypes.h>

/* MAX_ENTRIES applies to each verdict separately, so that a flood of denials cannot hide where data went. */
enum { MAX_ENTRIES = 256, RECORDED_ONE_BY_ONE = 16 };

enum { MAX_LOSSES = 64 };

static const struct network_entry meanings[REASONS] = {
    [REASON_NONE] = {.verdict = NETWORK_ALLOWED},
#define DENIED(words, governing_key)                                         \
    {                                                                        \
        .verdict = NETWORK_DENIED, .reason = (words), .key = (governing_key) \
    }
    [REASON_NOT_ALLOWED] = DENIED("no rule allows it", "network.allow"),
    [REASON_DENY_RULE] = DENIED("a rule denies it", "network.deny"),
    [REASON_SPECIAL_ADDRESS] = DENIED("its address is not public", "network.private"),
    [REASON_INVALID_NAME] = DENIED("not a valid host name", NULL),
    [REASON_TOO_MANY_NAMES] = DENIED("too many names under a wildcard", NULL),
    [REASON_TOO_MANY_CONNECTIONS] = DENIED("too many connections at once", NULL),
    [REASON_OTHER_NAME] = DENIED("the TLS server name or the HTTP host does not agree", NULL),
    [REASON_MALFORMED] = DENIED("a malformed or ambiguous request", NULL),
    [REASON_UNVERIFIED] = DENIED("the server's certificate could not be verified", "network.caFile"),
    [REASON_NARROWED] = DENIED("the sandbox was created with a denyOut that covers it", NULL),
    [REASON_OWN_API] = DENIED("no sandbox may reach runcage's API", NULL),
    [REASON_GATEWAY_ENDED] = DENIED("the gateway ended, so the network is shut", NULL),
    [REASON_UNRESOLVED] = {.verdict = NETWORK_ALLOWED, .reason = "the resolvers gave no address"},
    [REASON_UNREACHABLE] = {.verdict = NETWORK_ALLOWED, .reason = "the server could not be reached"},
};

static struct network_entry *find(const network_list *totals, const struct network_entry *wanted)
{
    FOR_EACH (entry, *totals)
        if (entry->port == wanted->port && entry->verdict == wanted->verdict &&
            entry->reason == wanted->reason && text_equal(entry->host, wanted->host))
            return entry;
    return NULL;
}

const struct network_entry *totals_add(struct arena *arena, network_list *totals,
                                       const struct gateway_request *request)
{
    static const char others[] = "all the destinations that there was no room to list";
    size_t with_verdict = 0;
    struct network_entry wanted = meanings[request->kind == REQUEST_DENIED ? request->reason : REASON_NONE];

    wanted.host = *request->host ? request->host : "?";
    wanted.port = request->port;

    FOR_EACH (known, *totals)
        with_verdict += known->verdict == wanted.verdict;
    if (!find(totals, &wanted) && with_verdict >= MAX_ENTRIES &&
        wanted.reason != meanings[REASON_GATEWAY_ENDED].reason)
        wanted = (struct network_entry){.host = "*", .verdict = wanted.verdict, .reason = others};
    if (!find(totals, &wanted)) {
        wanted.host = arena_strdup(arena, wanted.host);
        LIST_PUSH(arena, *totals, wanted);
    }

    struct network_entry *entry = find(totals, &wanted);
    entry->count += request->kind != REQUEST_TRAFFIC;
    entry->bytes_sent += request->kind == REQUEST_TRAFFIC ? request->bytes_sent : 0;
    entry->bytes_received += request->kind == REQUEST_TRAFFIC ? request->bytes_received : 0;
    return entry;
}

bool totals_needs_record(const struct network_entry *entry)
{
    return entry->count <= RECORDED_ONE_BY_ONE || (entry->count & (entry->count - 1)) == 0;
}

static const char *describe_loss(struct member *member, const struct gateway_request *request)
{
    struct arena *arena = &member->arena;
    const char *lost = arena_format(arena, "about %" PRIu64 " bytes were not delivered", request->bytes_sent);
    const char *ending =
        member->departure == MEMBER_OUT_OF_TIME ? "the wall time ran out" : "the run was stopped";

    switch (request->cause) {
    case LOSS_UNREACHED:
        return arena_format(arena, "%s: the server was not reached", lost);
    case LOSS_SERVER_ENDED:
        return arena_format(arena, "%s: the server ended the connection", lost);
    case LOSS_STALLED:
        return arena_format(arena, "%s: the server took none for %ds, so the connection was reset", lost,
                            STALL_SECONDS);
    case LOSS_CUT_OFF:
        return arena_format(arena, "%s: %s, so the connection was reset", lost, ending);
    case LOSS_LEFT_BEHIND:
        return arena_format(arena, "%s by the time that %s; the pod's gateway goes on trying", lost, ending);
    default:
        return "the workload closed it without reading what the server had said, which resets it and drops "
               "whatever was still to be sent";
    }
}

void totals_add_loss(struct member *member, const struct gateway_request *request)
{
    struct arena *arena = &member->arena;
    const bool is_late = request->cause >= LOSS_CUT_OFF && member->departure == MEMBER_OUT_OF_TIME;

    if (member->losses.count < MAX_LOSSES)
        LIST_PUSH(arena, member->losses,
                  (struct loss){arena_format(arena, "connection to %s:%u", request->host, request->port),
                                describe_loss(member, request), is_late ? "limits.wallTime" : NULL});
    else if (member->losses.count == MAX_LOSSES)
        LIST_PUSH(arena, member->losses,
                  (struct loss){"more connections", "there is no room to list them", NULL});
}
