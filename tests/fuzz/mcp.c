/* What a client sends to `mcp`, on a real standard input. */
#include "tests/fuzz/support/service.h"

#include "base/fd.h"

#include <fcntl.h>
#include <unistd.h>

MUTATE_AS_JSON

/* A process has one session, which ends with it. So this one lasts, and each input ends with a newline. */
static struct service service;

static int open_session(void)
{
    static struct arena lasting;
    static int ends[2];

    if (!service.front) {
        service_begin(&lasting, &service);
        require(pipe2(ends, O_NONBLOCK) == 0 && dup2(ends[0], STDIN_FILENO) == STDIN_FILENO);
        require(mcp_open(&service, &err));
    }
    return ends[1];
}

static struct bytes converse(struct arena *arena, part_list pieces)
{
    const int client = open_session();

    printing_begin();
    LIST_PUSH(arena, pieces, part_of_text("\n"));
    FOR_EACH (piece, pieces) {
        require(fd_write_all(client, piece->data, piece->length));
        require(event_base_loop(service.loop, EVLOOP_NONBLOCK) == 0);
    }
    service_answer_jobs(&service);

    const struct tenant *tenant = TAILQ_FIRST(&service.tenants);
    require(tenant->connections == 1 && tenant->bytes == 0 && service.running == 0 && service.queued == 0);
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
