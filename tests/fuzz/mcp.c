/* What a client sends to `mcp`, on a real standard input. */
#include "tests/fuzz/support/service.h"

#include "base/fd.h"
#include "cmd/api/mcp/server.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

MUTATE_AS_JSON

/* A process has one session, which ends with it. So this one lasts, and each input ends with a newline. */
static struct mcp_server session;
static int client = -1, channel;

static void open_session(void)
{
    static struct api_answer message = {.kind = ANSWER_TOOL_FACTS};
    OWNED_FD facts = file_in_memory(
        "facts", part_of_text(JSON_TEXT({"interpreters" : ["sh"], "answerWithinMs" : 86400000})), &err);
    int control = -1;
    int ends[2];

    require(pipe2(ends, O_NONBLOCK) == 0 && dup2(ends[0], STDIN_FILENO) == STDIN_FILENO);
    client = ends[1];
    mock_pair(SOCK_SEQPACKET, &control, &session.control);
    channel = mock_add_client(control, 0, (struct bytes){(char *)&message, sizeof message}, facts);
    require(mcp_open(&session, &err));
}

/* Every request has had its answer. What the client could still come back for must not reach the next input.
 */
static void forget_conversation(void)
{
    FOR_EACH_IN_ARRAY (call, session.peer.calls.slots) {
        require(!call->asker.id && (call->number == 0 || call->is_finished));
        call->is_cancelled = true;
    }
    (void)calls_tend(&session.peer.calls);
    session.peer.calls.count = 0;
    FOR_EACH_IN_ARRAY (listener, session.peer.listeners) {
        free(*listener);
        *listener = NULL;
    }
}

static struct bytes converse(struct arena *arena, part_list pieces)
{
    if (client < 0)
        open_session();
    printing_begin();
    LIST_PUSH(arena, pieces, part_of_text("\n"));
    FOR_EACH (piece, pieces)
        require(fd_write_all(client, piece->data, piece->length) && mcp_step(&session, false));
    while (mock_answer(channel))
        require(mcp_step(&session, false));
    forget_conversation();
    return printing_end(arena);
}

/* An ID goes back as it came, and so may hold an escape that the parser refuses. */
static void check_response(struct arena *arena, char *line)
{
    const struct json *root = NULL;

    for (char *escape = line; (escape = strstr(escape, "\\u"));)
        escape[1] = '/';
    require(json_parse(arena, "a response", part_of_text(line), JSON_STRICT, &root, &err));
    if (!json_member(root, "method"))
        require(json_member(root, "id") && !json_member(root, "result") != !json_member(root, "error"));
}

void fuzz_one(struct arena *arena, struct bytes input)
{
    struct bytes responses = converse(arena, (part_list){&input, 1, 0});

    require_same(responses, converse(arena, split_up(arena, input)));
    require(is_harmless_text(responses));
    for (char *line; *(line = strsep(&responses.data, "\n"));)
        check_response(arena, line);
}
