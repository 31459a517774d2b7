/* What a client sends to `mcp`, on a real standard input. */
#include "tests/fuzz/support/service.h"

#include "base/fd.h"
#include "cmd/api/mcp.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

MUTATE_AS_JSON

/* A process has one session, which ends with it. So this one lasts, and each input ends with a newline. */
static struct mcp_session session;
static int client = -1, channel;

static void open_session(void)
{
    static struct api_answer message = {.kind = ANSWER_TOOL_FACTS};
    OWNED_FD facts = file_in_memory("facts", part_of_text(JSON_TEXT({"interpreters" : ["sh"]})), &err);
    int control = -1;
    int ends[2];

    require(pipe2(ends, O_NONBLOCK) == 0 && dup2(ends[0], STDIN_FILENO) == STDIN_FILENO);
    client = ends[1];
    mock_pair(SOCK_SEQPACKET, &control, &session.control);
    channel = mock_add_client(control, 0, (struct bytes){(char *)&message, sizeof message}, facts);
    require(mcp_open(&session, &err));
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
    FOR_EACH_IN_ARRAY (call, session.calls)
        require(!call->id);
    return printing_end(arena);
}

static void check_response(struct arena *arena, const char *line)
{
    const struct json *root = NULL;

    require(json_parse(arena, "a response", part_of_text(line), JSON_STRICT, &root, &err));
    require(json_member(root, "id") && !json_member(root, "result") != !json_member(root, "error"));
}

void fuzz_one(struct arena *arena, struct bytes input)
{
    struct bytes responses = converse(arena, (part_list){&input, 1, 0});

    require_same(responses, converse(arena, split_up(arena, input)));
    require(is_harmless_text(responses));
    for (const char *line; *(line = strsep(&responses.data, "\n"));)
        check_response(arena, line);
}
