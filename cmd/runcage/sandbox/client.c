#include "cmd/runcage/sandbox/client.h"

#include "base/fd.h"
#include "base/number.h"
#include "base/text.h"
#include "libcontainer-c/session/revival.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <time.h>

/* Replaces the error if the audit log knows how the sandbox ended. */
static void explain_end(const struct call *call, const char *given, struct error *err)
{
    const char *reason = lasting_explain_end(call->arena, &call->runtime, given, NULL);

    if (reason)
        fail(err, "sandbox %s has ended: %s", given, reason);
}

bool client_find_parked(const struct call *call, const char *given, struct session_record *record)
{
    session_record_list parked = {0};
    struct error err;

    return *given && !lasting_find(call->arena, &call->runtime, given, record, &err) && err.code == ENOENT &&
           parked_list(call->arena, NULL, &parked, &err) && lasting_choose(parked, given, record, &err);
}

const char *client_find(const struct call *call, const char *given, struct error *err)
{
    struct session_record record;

    /* An empty ID is most likely a variable that was not set, and it is a prefix of every ID. */
    if (!*given) {
        fail(err, "the sandbox's ID is empty");
        return NULL;
    }
    if (lasting_find(call->arena, &call->runtime, given, &record, err))
        return record.id;
    if (client_find_parked(call, given, &record)) {
        fail(err, "sandbox %s is paused, and only its files are kept (to go on: runcage sandbox resume %s)",
             record.id, record.id);
    } else if (err->code == ENOENT) {
        fail(err, "%s (\"runcage audit list\" shows those that have ended)", err->message);
        explain_end(call, given, err);
    }
    return NULL;
}

static int connect_to(const struct call *call, const char *id, struct error *err)
{
    const int connection = lasting_connect(&call->runtime, id, err);

    if (connection < 0)
        explain_end(call, id, err);
    return connection;
}

int client_begin(const struct call *call, const char *id, const struct session_request *request,
                 struct error *err)
{
    OWNED_FD connection = connect_to(call, id, err);

    return connection >= 0 && session_ask(connection, request, err) ? fd_take(&connection) : -1;
}

bool client_fail(const struct call *call, const char *id, const struct session_end *end, struct error *err)
{
    *err = end->error;
    if (end->status == SESSION_PAUSED)
        fail(err, "sandbox %s is paused (to go on: runcage sandbox resume %s)", id, id);
    if (end->status == SESSION_SANDBOX_GONE)
        explain_end(call, id, err);
    return false;
}

bool client_call(const struct call *call, const char *id, const struct session_request *request,
                 struct bytes *answer, struct session_end *end, struct error *err)
{
    OWNED_FD connection = connect_to(call, id, err);

    *end = (struct session_end){.status = SESSION_SANDBOX_GONE};
    return connection >= 0 &&
           (session_call(call->arena, connection, request, answer, end) || client_fail(call, id, end, err));
}

bool client_query(const struct call *call, const char *id, const struct session_request *request,
                  const struct schema *schema, void *out, struct error *err)
{
    struct session_end end;
    struct bytes answer;

    return client_call(call, id, request, &answer, &end, err) &&
           schema_parse(call->arena, "the warden's answer", answer, schema, out, err);
}

const char *last_value(string_list values)
{
    return values.count > 0 ? values.items[values.count - 1] : NULL;
}

bool timeout_parse(const char *text, uint64_t *ms, struct error *err)
{
    *ms = 0;
    return !text || (quantity_parse(text, UNIT_DURATION, ms) && *ms > 0) ||
           fail(err, "invalid timeout \"%s\": expected a time above 0, such as 500ms, 30s, 5m or 2h", text);
}

bool pid_parse(const char *text, uint32_t *pid, struct error *err)
{
    uint64_t number = 0;

    if (!number_parse_u64(text, &number) || number == 0 || number > INT32_MAX)
        return fail(err, "invalid pid \"%s\" (runcage sandbox show lists the commands)", text);
    *pid = (uint32_t)number;
    return true;
}

const char *span_text(struct arena *arena, uint64_t from_ms, uint64_t to_ms)
{
    const uint64_t seconds = to_ms > from_ms ? (to_ms - from_ms) / 1000 : 0;

    if (seconds >= 3600)
        return arena_format(arena, "%" PRIu64 "h%02" PRIu64 "m", seconds / 3600, seconds / 60 % 60);
    if (seconds >= 60)
        return arena_format(arena, "%" PRIu64 "m%02" PRIu64 "s", seconds / 60, seconds % 60);
    return arena_format(arena, "%" PRIu64 "s", seconds);
}

void print_json_line(struct bytes text)
{
    while (text.length > 0 && text.data[text.length - 1] == '\n')
        text.length--;
    json_print_text(stdout, text);
    printf("\n");
}
