/* Both sides of the proxy to a sandbox's port. An input has two sections: a request, as lines with its
 * method, its target and then each header, and the response of the server in the sandbox. */
#include "tests/fuzz/support/fuzz.h"

#include "cmd/api/head.h"
#include "cmd/api/proxy_message.h"

#include <inttypes.h>
#include <strings.h>

static struct request request_from(struct arena *arena, char *text)
{
    struct request request = {.arena = arena, .domain = "sandbox.test:3000", .method = strsep(&text, "\n")};

    request.target = text ? strsep(&text, "\n") : "/";
    for (char *value; (value = strsep(&text, "\n"));) {
        const char *name = strsep(&value, ":");

        if (value)
            LIST_PUSH(arena, request.headers, (struct pair){name, head_trim(arena, value)});
    }
    return request;
}

static size_t count_lines_with(const char *head, const char *start)
{
    size_t count = 0;

    for (const char *line = head; (line = strchr(line, '\n')); line++)
        count += strncasecmp(line + 1, start, strlen(start)) == 0;
    return count;
}

static void check_request_head(const struct request *request)
{
    const struct bytes head = proxy_request_head(request);

    require(strstr(head.data, "\r\n\r\n") == head.data + head.length - 4);
    for (const char *each = head.data; *each; each++)
        require((*each == '\r') == (each[1] == '\n'));
    require(count_lines_with(head.data, "Host:") == 1 && count_lines_with(head.data, "Connection:") == 1);
    require(count_lines_with(head.data, "Transfer-Encoding:") ==
            (head_body_length(request) == UNKNOWN_LENGTH));
    require(count_lines_with(head.data, "Content-Length:") == !!request_header(request, "Content-Length"));
    require(!strcasestr(head.data, "\nX-API-Key:") && !strcasestr(head.data, "\nX-Access-Token:") &&
            !strcasestr(head.data, "\nE2B-Traffic-Access-Token:") &&
            !strstr(head.data, "\nAuthorization: Bearer e2b_"));
}

/* All that the client would get. */
struct passed {
    struct arena *arena;
    const char *head;
    uint64_t length;
    byte_list body;
    bool is_complete;
};

static bool take_head(void *context, const struct port_head *head)
{
    struct passed *passed = context;

    require(!passed->head && (head->status == 101 || (head->status >= 200 && head->status < 600)));
    require(!head_find(head->headers, "Content-Length") && !head_find(head->headers, "Transfer-Encoding"));
    FOR_EACH (header, head->headers)
        require(head_is_token(header->key) && !strpbrk(header->value, "\r\n"));
    passed->head =
        head_format(passed->arena, arena_format(passed->arena, "%u %" PRIu64, head->status, head->length),
                    head->headers)
            .data;
    passed->length = head->status == 101 ? UNKNOWN_LENGTH : head->length;
    return true;
}

static bool take_body(void *context, const char *bytes, size_t length)
{
    struct passed *passed = context;

    bytes_append(passed->arena, &passed->body, bytes, length);
    require(passed->head && passed->body.count <= passed->length);
    return true;
}

static struct passed pass(const struct request *request, part_list pieces)
{
    struct passed passed = {.arena = request->arena};
    struct port_response response;

    port_response_begin(&response, request, (struct port_response_sink){take_head, take_body, &passed});
    FOR_EACH (piece, pieces)
        if (piece->length > 0)
            port_response_add(&response, *piece);
    port_response_add(&response, part_of_text(""));
    require(!port_response_wants_more(&response));
    passed.is_complete = response.progress == RESPONSE_COMPLETE;
    require(passed.is_complete ? passed.head != NULL : response.problem != NULL);
    return passed;
}

void fuzz_one(struct arena *arena, struct bytes input)
{
    struct request request = request_from(arena, next_section(arena, &input).data);
    struct bytes response = next_section(arena, &input);

    if (!head_check(&request, &err))
        return;
    (void)!head_read_query(&request, &err);
    if (head_read_address(&request, &err) && request.address.sandbox)
        require(request.address.port > 0 && request.address.port <= UINT16_MAX &&
                !strpbrk(request.address.sandbox, "/.-"));
    check_request_head(&request);

    const struct passed whole = pass(&request, (part_list){&response, 1, 0});
    const struct passed in_pieces = pass(&request, split_up(arena, response));
    if (whole.is_complete && in_pieces.is_complete) {
        require(text_equal(whole.head, in_pieces.head));
        require_same(((struct bytes){whole.body.items, whole.body.count}),
                     ((struct bytes){in_pieces.body.items, in_pieces.body.count}));
    }
}
