#include "cmd/api/head.h"

#include "base/number.h"
#include "base/parts.h"
#include "base/text.h"
#include "libcontainer-c/protocol/session_record.h"

#include <ctype.h>
#include <microhttpd.h>
#include <string.h>
#include <strings.h>

#define DIGITS "0123456789"
#define ID_CHARACTERS DIGITS "abcdefghijklmnopqrstuvwxyz"
#define BLANKS " \t"
#define API_KEY_PREFIX "e2b_"

enum { MAX_ID_LENGTH = 63 }; /* as long as a label of a host name can be */

bool head_allows_in_value(char character)
{
    return character == '\t' || !iscntrl((unsigned char)character);
}

static bool consists_of(const char *text, const char *characters)
{
    return *text && !text[strspn(text, characters)];
}

bool head_is_token(const char *text)
{
    return consists_of(text, ID_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZ!#$%&'*+-.^_`|~");
}

const char *head_trim(struct arena *arena, const char *value)
{
    const char *start = value + strspn(value, BLANKS);
    size_t length = strlen(start);

    while (length > 0 && strchr(BLANKS, start[length - 1]))
        length--;
    return arena_strndup(arena, start, length);
}

const char *head_find(pair_list headers, const char *name)
{
    FOR_EACH (header, headers)
        if (strcasecmp(header->key, name) == 0)
            return header->value;
    return NULL;
}

bool head_lists(pair_list headers, const char *name, const char *token)
{
    FOR_EACH (header, headers) {
        if (strcasecmp(header->key, name) != 0)
            continue;
        for (const char *item = header->value; *item; item += strspn(item, "," BLANKS)) {
            const size_t length = strcspn(item, "," BLANKS);

            if (length == strlen(token) && strncasecmp(item, token, length) == 0)
                return true;
            item += length;
        }
    }
    return false;
}

const char *request_header(const struct request *request, const char *name)
{
    return head_find(request->headers, name);
}

const char *request_query(const struct request *request, const char *name)
{
    return pairs_find(request->query, name);
}

uint64_t head_body_length(const struct request *request)
{
    const char *text = request_header(request, "Content-Length");
    uint64_t length = 0;

    if (request_header(request, "Transfer-Encoding") || (text && !number_parse_u64(text, &length)))
        return UNKNOWN_LENGTH;
    return length;
}

bool head_response_has_body(const char *method, unsigned status)
{
    return !text_equal(method, "HEAD") && status >= MHD_HTTP_OK && status != MHD_HTTP_NO_CONTENT &&
           status != MHD_HTTP_NOT_MODIFIED;
}

static size_t count_headers(const struct request *request, const char *name)
{
    size_t count = 0;

    FOR_EACH (header, request->headers)
        count += strcasecmp(header->key, name) == 0;
    return count;
}

static bool check_framing(const struct request *request, struct error *err)
{
    const char *encoding = request_header(request, "Transfer-Encoding");

    return (count_headers(request, "Content-Length") + count_headers(request, "Transfer-Encoding") <= 1 &&
            (encoding ? strcasecmp(encoding, "chunked") == 0
                      : head_body_length(request) != UNKNOWN_LENGTH)) ||
           fail(err, "send either one Content-Length or a chunked body");
}

static bool check_header(const struct pair *header, struct error *err)
{
    if (!head_is_token(header->key))
        return fail(err, "\"%s\" is not a header's name", header->key);
    for (const char *each = header->value; *each; each++)
        if (!head_allows_in_value(*each))
            return fail(err, "header %s has a control character", header->key);
    return true;
}

bool head_check(const struct request *request, struct error *err)
{
    static const char *const singular[] = {"Host", SANDBOX_ID_HEADER, SANDBOX_PORT_HEADER};

    if (!head_is_token(request->method))
        return fail(err, "\"%s\" is not a method", request->method);
    if (*request->target != '/')
        return fail(err, "the request's target must be a path");
    for (const char *each = request->target; *each; each++)
        if (*each == ' ' || iscntrl((unsigned char)*each))
            return fail(err, "the request's target has a space or a control character");
    FOR_EACH (header, request->headers)
        if (!check_header(header, err))
            return false;
    FOR_EACH_IN_ARRAY (name, singular)
        if (count_headers(request, *name) > 1)
            return fail(err, "header %s is repeated", *name);
    return check_framing(request, err);
}

static bool parse_address(const char *sandbox, const char *port, struct sandbox_port *address,
                          struct error *err)
{
    uint64_t number = 0;

    if (!consists_of(sandbox, ID_CHARACTERS) || strlen(sandbox) > MAX_ID_LENGTH)
        return fail(err, "\"%s\" is not a sandbox's ID", sandbox);
    if (!consists_of(port, DIGITS) || !number_parse_u64(port, &number) || number == 0 || number > UINT16_MAX)
        return fail(err, "\"%s\" is not a port from 1 to 65535", port);
    *address = (struct sandbox_port){sandbox, (uint32_t)number};
    return true;
}

/* In lower case, and without its port or a final dot. */
static char *bare_name(struct arena *arena, const char *host)
{
    size_t length = strcspn(host, ":");

    length -= length > 0 && host[length - 1] == '.';

    char *name = arena_strndup(arena, host, length);
    for (char *each = name; *each; each++)
        *each = (char)tolower((unsigned char)*each);
    return name;
}

/* A client may have been told of a domain that the server has not. A name that has a whole ID is therefore a
 * sandbox's under any domain, and what is meant for a sandbox never comes to a control route. */
static bool read_host(const struct request *request, struct sandbox_port *address, struct error *err)
{
    const char *host = request_header(request, "Host");
    char *port = bare_name(request->arena, host ? host : "");
    char *dash = port + strspn(port, DIGITS);
    char *dot = strchr(dash, '.');

    if (dash == port || *dash != '-' || !dot)
        return true;
    *dash = *dot = '\0';

    const char *sandbox = dash + 1;
    const bool is_ours = request->domain && text_equal(dot + 1, bare_name(request->arena, request->domain));
    if (!is_ours && !(strlen(sandbox) == SESSION_ID_LENGTH && consists_of(sandbox, ID_CHARACTERS)))
        return true;
    return parse_address(sandbox, port, address, err);
}

bool head_read_address(struct request *request, struct error *err)
{
    const char *sandbox = request_header(request, SANDBOX_ID_HEADER);
    const char *port = request_header(request, SANDBOX_PORT_HEADER);
    struct sandbox_port by_host = {0};

    if (!read_host(request, &by_host, err))
        return false;
    request->address = by_host;
    if (!sandbox && !port)
        return true;
    if (!sandbox || !port)
        return fail(err, "send both " SANDBOX_ID_HEADER " and " SANDBOX_PORT_HEADER ", or neither");
    if (!parse_address(sandbox, port, &request->address, err))
        return false;
    return !by_host.sandbox ||
           (text_equal(by_host.sandbox, sandbox) && by_host.port == request->address.port) ||
           fail(err, "the host name and the headers name different sandboxes or ports");
}

char *head_unescape(struct arena *arena, const char *text, size_t length)
{
    char *plain = arena_strndup(arena, text, length);
    const size_t plain_length = MHD_http_unescape(plain);

    return plain_length == strlen(plain) ? plain : NULL;
}

bool head_read_query(struct request *request, struct error *err)
{
    char *rest = arena_strdup(request->arena, request->target + strcspn(request->target, "?"));

    rest += *rest == '?';
    for (char *plus = strchr(rest, '+'); plus; plus = strchr(plus, '+'))
        *plus = ' ';
    for (const char *item; (item = strsep(&rest, "&"));) {
        const char *equals = strchrnul(item, '=');
        const char *value = equals + (*equals == '=');
        const struct pair pair = {head_unescape(request->arena, item, (size_t)(equals - item)),
                                  head_unescape(request->arena, value, strlen(value))};

        if (!pair.key || !pair.value)
            return fail(err, "the query has a NUL");
        if (*item)
            LIST_PUSH(request->arena, request->query, pair);
    }
    return true;
}

const char *head_bearer_key(const char *authorization)
{
    static const char scheme[] = "Bearer ";

    if (!authorization || strncasecmp(authorization, scheme, strlen(scheme)) != 0)
        return NULL;

    const char *token = authorization + strlen(scheme) + strspn(authorization + strlen(scheme), BLANKS);
    return text_starts_with(token, API_KEY_PREFIX) ? token : NULL;
}

const char *head_api_key(const struct request *request)
{
    const char *key = request_header(request, "X-API-Key");

    return key ? key : head_bearer_key(request_header(request, "Authorization"));
}

struct bytes head_format(struct arena *arena, const char *first_line, pair_list headers)
{
    string_list lines = {0};

    LIST_PUSH(arena, lines, first_line);
    FOR_EACH (header, headers)
        LIST_PUSH(arena, lines, arena_format(arena, "%s: %s", header->key, header->value));
    LIST_PUSH(arena, lines, "\r\n");
    return part_of_text(strings_join(arena, lines, "\r\n"));
}

struct bytes head_make_chunk(struct arena *arena, struct bytes piece)
{
    const char *size = arena_format(arena, "%zx\r\n", piece.length);
    const size_t length = strlen(size) + piece.length + 2;
    char *chunk = arena_alloc(arena, length + 1, 1);

    memcpy(mempcpy(stpcpy(chunk, size), piece.data, piece.length), "\r\n", 3);
    return (struct bytes){chunk, length};
}
