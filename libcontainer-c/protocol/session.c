#include "libcontainer-c/protocol/session.h"

#include "base/fd.h"
#include "base/parts.h"
#include "base/unix_message.h"
#include "libcontainer-c/protocol/link.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

/* What a hostile sandbox can make a client hold for one answer. */
enum { MAX_ANSWER_BYTES = 64 << 20 };

#define SUMMARY(key, member, schema) MEMBER(struct command_summary, key, member, schema, OPTIONAL)
static const struct schema command_summary_schema = {
    OBJECT_OF(struct command_summary, SUMMARY("pid", pid, &schema_u32),
              SUMMARY("args", args, &schema_strings), SUMMARY("env", env, &schema_strings),
              SUMMARY("cwd", cwd, &schema_string), SUMMARY("tag", tag, &schema_string)),
};
const struct schema command_list_schema = {CODEC(list, command_list), .item = &command_summary_schema};

#define SAMPLE(key, member, schema) MEMBER(struct metrics_sample, key, member, schema, ALWAYS_WRITTEN)
static const struct schema metrics_sample_schema = {
    OBJECT_OF(
        struct metrics_sample, SAMPLE("timeMs", time_ms, &schema_u64), SAMPLE("cpus", cpus, &schema_u32),
        SAMPLE("cpuPermille", cpu_permille, &schema_u32), SAMPLE("memoryUsed", memory_used, &schema_u64),
        SAMPLE("memoryCache", memory_cache, &schema_u64), SAMPLE("memoryTotal", memory_total, &schema_u64),
        SAMPLE("diskUsed", disk_used, &schema_u64), SAMPLE("diskTotal", disk_total, &schema_u64)),
};
const struct schema metrics_list_schema = {CODEC(list, metrics_list), .item = &metrics_sample_schema};

/* A packed request is these numbers, followed by its strings. An absent string is packed as an empty one. */
struct request_numbers {
    uint64_t timeout_ms;
    uint32_t ask, pid, number, host_port, rows, columns;
    uint8_t has_stdin, terminal, detached, leaves_background, to_group, unattached, unused[2];
};

enum { NUMBERS, ARGS, ENV, TAG, USER, CWD, PARTS };

struct bytes session_request_pack(struct arena *arena, const struct session_request *request)
{
    struct request_numbers numbers = {
        .timeout_ms = request->timeout_ms,
        .ask = request->ask,
        .pid = request->pid,
        .number = request->number,
        .host_port = request->host_port,
        .rows = request->rows,
        .columns = request->columns,
        .has_stdin = request->has_stdin,
        .terminal = request->terminal,
        .detached = request->detached,
        .unattached = request->unattached,
        .to_group = request->to_group,
        .leaves_background = request->leaves_background,
    };
    struct bytes parts[PARTS] = {
        [NUMBERS] = {(char *)&numbers, sizeof numbers},
        [ARGS] = strings_pack(arena, request->args),
        [ENV] = strings_pack(arena, request->env),
        [TAG] = part_of_text(request->tag ? request->tag : ""),
        [USER] = part_of_text(request->user ? request->user : ""),
        [CWD] = part_of_text(request->cwd ? request->cwd : ""),
    };

    return parts_pack(arena, (part_list){parts, PARTS, 0});
}

static const char *text_of(struct bytes part)
{
    return *part.data ? part.data : NULL;
}

bool session_request_unpack(struct arena *arena, struct bytes packed, struct session_request *request,
                            struct error *err)
{
    struct request_numbers numbers;
    part_list parts;

    if (!parts_unpack(arena, packed, &parts, err))
        return false;
    if (parts.count != PARTS || parts.items[NUMBERS].length != sizeof numbers)
        return fail(err, "this is not a request to a sandbox");
    memcpy(&numbers, parts.items[NUMBERS].data, sizeof numbers);
    if (numbers.ask >= SESSION_ASKS)
        return fail(err, "the sandbox's warden does not know this request");
    *request = (struct session_request){
        .ask = (enum session_ask)numbers.ask,
        .pid = numbers.pid,
        .tag = text_of(parts.items[TAG]),
        .number = numbers.number,
        .host_port = numbers.host_port,
        .timeout_ms = numbers.timeout_ms,
        .user = text_of(parts.items[USER]),
        .cwd = text_of(parts.items[CWD]),
        .has_stdin = numbers.has_stdin != 0,
        .terminal = numbers.terminal != 0,
        .rows = numbers.rows,
        .columns = numbers.columns,
        .detached = numbers.detached != 0,
        .unattached = numbers.unattached != 0,
        .to_group = numbers.to_group != 0,
        .leaves_background = numbers.leaves_background != 0,
    };
    return strings_unpack(arena, parts.items[ARGS], &request->args, err) &&
           strings_unpack(arena, parts.items[ENV], &request->env, err);
}

bool session_send(int connection, enum session_kind kind, const void *payload, size_t length)
{
    uint8_t first = (uint8_t)kind;
    size_t sent = 0;

    do {
        const size_t piece = MIN(length - sent, MAX_SESSION_PAYLOAD);
        struct iovec parts[] = {{&first, 1}, {piece ? (char *)payload + sent : NULL, piece}};
        const struct msghdr message = {.msg_iov = parts, .msg_iovlen = COUNT_OF(parts)};

        if (TEMP_FAILURE_RETRY(sendmsg(connection, &message, MSG_NOSIGNAL)) < 0)
            return false;
        sent += piece;
    } while (sent < length);
    return true;
}

bool session_ask(int connection, const struct session_request *request, struct error *err)
{
    OWNED_ARENA arena = {0};
    OWNED_FD file = file_in_memory("request", session_request_pack(&arena, request), err);

    /* If the warden has closed the connection, the next session_receive says why. */
    return file >= 0 && (unix_send(connection, &(uint8_t){SESSION_REQUEST}, 1, file) || errno == EPIPE ||
                         errno == ECONNRESET || fail_errno(err, "send the request to the sandbox's warden"));
}

void session_receive(int connection, struct session_message *message)
{
    struct session_started started = {0};
    ssize_t got = 0;

    /* A warden that closes with input unread leaves this error, once, ahead of its last messages. */
    do
        got = unix_receive(connection, message->room, sizeof message->room - 1, NULL);
    while (got < 0 && errno == ECONNRESET);

    message->kind = got > 0 ? (enum session_kind)message->room[0] : SESSION_END;
    message->payload = (struct bytes){message->room + 1, got > 0 ? (size_t)got - 1 : 0};
    message->payload.data[message->payload.length] = '\0';
    if (message->kind == SESSION_STARTED && message->payload.length == sizeof started) {
        memcpy(&started, message->payload.data, sizeof started);
        message->pid = started.pid;
        message->terminal = started.has_terminal != 0;
    }
    if (message->kind == SESSION_END && message->payload.length == sizeof message->end)
        memcpy(&message->end, message->payload.data, sizeof message->end);
    else if (message->kind == SESSION_END)
        message->end = (struct session_end){SESSION_SANDBOX_GONE, .error.message = "the sandbox has ended"};
}

bool session_call(struct arena *arena, int connection, const struct session_request *request,
                  struct bytes *answer, struct session_end *end)
{
    struct session_message *message = arena_alloc(arena, 1, sizeof *message);
    byte_list whole = {0};

    *end = (struct session_end){.status = SESSION_FAILED};
    if (!session_ask(connection, request, &end->error))
        return false;
    for (session_receive(connection, message); message->kind != SESSION_END;
         session_receive(connection, message)) {
        if (message->kind == SESSION_STDOUT && answer)
            bytes_append(arena, &whole, message->payload.data, message->payload.length);
        if (whole.count > MAX_ANSWER_BYTES)
            return fail(&end->error, "the sandbox's answer is larger than 64MiB");
    }
    if (answer)
        *answer = (struct bytes){whole.items ? whole.items : arena_strdup(arena, ""), whole.count};
    *end = message->end;
    return end->status == SESSION_DONE;
}
