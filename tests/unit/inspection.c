/* What the gateway lets through of a connection to a.example:80, however the bytes are cut up. */
#include "tests/unit/unit.h"

#include "cmd/gateway/inspection.h"

#define BYTES(text) ((struct bytes){(char *)(text), sizeof(text) - 1})
#define HOST "Host: a.example\r\n"
#define GET "GET / HTTP/1.1\r\n" HOST "\r\n"
#define GET_OTHER "GET / HTTP/1.1\r\nHost: b.example\r\n\r\n"
#define POST "POST / HTTP/1.1\r\n" HOST
#define CHUNKED "Transfer-Encoding: chunked\r\n"
#define CLOSE "Connection: close\r\n"
#define EMPTY "Content-Length: 0\r\n\r\n"
#define WEBSOCKET "GET / HTTP/1.1\r\n" HOST "Connection: Upgrade\r\nUpgrade: websocket\r\n\r\n"

static const struct destination destination = {.is_name = true, .host = {"a.example"}, .port = 80};
static struct inspection inspection;
static struct evbuffer *passed;

static void begin(void)
{
    inspection_free(&inspection);
    if (passed)
        evbuffer_free(passed);
    passed = evbuffer_new();
    inspection_start(&inspection, &destination, INSPECT_FIRST_BYTES);
}

static struct bytes text_of(const char *text)
{
    return (struct bytes){(char *)text, strlen(text)};
}

static enum network_reason send_in_pieces(struct bytes bytes, size_t piece)
{
    enum network_reason reason = REASON_NONE;

    for (size_t at = 0; at < bytes.length && reason == REASON_NONE; at += piece) {
        evbuffer_add(inspection.held, bytes.data + at, piece < bytes.length - at ? piece : bytes.length - at);
        reason = inspection_run(&inspection, passed);
    }
    return reason;
}

static enum network_reason send_whole(struct bytes bytes)
{
    return send_in_pieces(bytes, bytes.length);
}

/* Returns what the workload gets. */
static const char *hear_in_pieces(struct bytes bytes, size_t piece)
{
    struct evbuffer *said = evbuffer_new();
    const char *heard = "";

    for (size_t at = 0; at < bytes.length; at += piece) {
        evbuffer_add(said, bytes.data + at, piece < bytes.length - at ? piece : bytes.length - at);
        inspection_hear(&inspection, said);
        evbuffer_add(said, "", 1);
        heard = arena_format(&arena, "%s%s", heard, (const char *)evbuffer_pullup(said, -1));
        evbuffer_drain(said, evbuffer_get_length(said));
    }
    evbuffer_free(said);
    return heard;
}

static enum network_reason server_says(struct bytes bytes)
{
    hear_in_pieces(bytes, bytes.length);
    return inspection_run(&inspection, passed);
}

static enum network_reason stop_waiting(void)
{
    inspection_stop_waiting(&inspection);
    return inspection_run(&inspection, passed);
}

static const char *passed_text(void)
{
    const size_t length = evbuffer_get_length(passed);

    return length > 0 ? arena_strndup(&arena, (const char *)evbuffer_pullup(passed, -1), length) : "";
}

/* What is allowed must pass as it is, and of what is not, nothing may. */
static void assert_verdict(struct bytes bytes, enum network_reason expected)
{
    static const size_t pieces[] = {1, 7, 1 << 20};

    FOR_EACH_IN_ARRAY (piece, pieces) {
        begin();

        const enum network_reason reason = send_in_pieces(bytes, *piece);
        if (reason != expected || evbuffer_get_length(passed) != (expected == REASON_NONE ? bytes.length : 0))
            fail_msg("reason %d, and %zu bytes passed, of: %.200s", reason, evbuffer_get_length(passed),
                     bytes.data);
        if (expected == REASON_NONE)
            assert_memory_equal(passed_text(), bytes.data, bytes.length);
    }
}

TEST(requests_for_the_host_pass_unchanged)
{
    assert_verdict(BYTES(GET GET), REASON_NONE);
    assert_verdict(BYTES("OPTIONS * HTTP/1.0\r\nhost: A.Example.:80\r\nEmpty: \r\nX: \xc3\xa9\r\n\r\n"),
                   REASON_NONE);
    assert_verdict(BYTES("GET http://a.example:80/b?c HTTP/1.1\r\n" HOST "\r\n"), REASON_NONE);
    assert_verdict(
        BYTES(POST "Content-Length: 0\r\n\r\n" POST "Content-Length: 17\r\n\r\n[\"GET / HTTP/1.1\"" GET),
        REASON_NONE);
}

TEST(no_request_passes_that_names_another_host)
{
    static const char *const requests[] = {
        GET_OTHER,
        "\r\n\r\n" GET_OTHER,
        "GET / HTTP/1.0\r\n\r\n",
        "GET / HTTP/1.1\r\nHost: a.example:81\r\n\r\n",
        "GET / HTTP/1.1\r\nHost: a.example:80@b.example\r\n\r\n",
        "GET / HTTP/1.1\r\nHost: a.example, b.example\r\n\r\n",
        "GET http://b.example/ HTTP/1.1\r\n" HOST "\r\n",
        "GET http://a.example@b.example/ HTTP/1.1\r\n" HOST "\r\n",
        "GET ftp://b.example/ HTTP/1.1\r\n" HOST "\r\n",
        "CONNECT a.example:80 HTTP/1.1\r\n" HOST "\r\n",
    };

    FOR_EACH_IN_ARRAY (request, requests)
        assert_verdict(text_of(*request), REASON_OTHER_NAME);
    begin();
    assert_int_equal(send_whole(BYTES(POST "Connection: close\r\n" CHUNKED "\r\n0\r\n\r\n" GET_OTHER)),
                     REASON_OTHER_NAME);
}

TEST(no_request_passes_that_can_be_read_in_two_ways)
{
    static const char *const requests[] = {
        "get / HTTP/1.1\r\n" HOST "\r\n",
        "FROB / http/1.1\r\n" HOST "\r\n",
        " GET / HTTP/1.1\r\n" HOST "\r\n",
        "\nGET / HTTP/1.1\r\n" HOST "\r\n",
        "GET\t/\tHTTP/1.1\r\n" HOST "\r\n",
        "GET http://b.example/\r\n\r\n",
        "GET x://b.example/\r\n\r\n",
        "POST https://b.example/\r\n\r\n",
        "POST /\r\n" HOST "\r\n",
        "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n",
        "GET / HTTP/1.1\n" HOST "\n",
        POST "Host: b.example\r\n\r\n",
        POST "Host : b.example\r\n\r\n",
        POST " .b.example\r\n\r\n",
        POST "X: a\rHost: b.example\r\n\r\n",
        POST "No colon\r\n\r\n",
        POST "Content-Length: 1\r\nContent-Length: 1\r\n\r\n",
        POST "Content-Length: +1\r\n\r\n",
        POST "Content-Length: 1 1\r\n\r\n",
        POST "Content-Length:\r\n\r\n",
        POST "Content-Length: 99999999999999999999\r\n\r\n",
        POST "Content-Length: 1\r\n" CHUNKED "\r\n",
        POST CHUNKED CHUNKED "\r\n",
        POST "Transfer-Encoding: gzip, chunked\r\n\r\n",
        POST "Transfer-Encoding: identity\r\n\r\n",
        "POST / HTTP/1.0\r\n" HOST CHUNKED "\r\n",
    };

    FOR_EACH_IN_ARRAY (request, requests)
        assert_verdict(text_of(*request), REASON_MALFORMED);
    assert_verdict(text_of(arena_format(&arena, POST "X: %070000d\r\n\r\n", 0)), REASON_MALFORMED);
}

TEST(chunks_are_framed_afresh_without_extensions_or_trailers)
{
    begin();
    assert_int_equal(send_whole(BYTES(POST CHUNKED "\r\n002;x=y\r\nab\r\n0\r\nHost: b.example\r\n\r\n" GET)),
                     REASON_NONE);
    assert_string_equal(passed_text(), POST CHUNKED "\r\n2\r\nab\r\n0\r\n\r\n" GET);
    assert_int_equal(send_whole(BYTES(POST CHUNKED "\r\n-1\r\n")), REASON_MALFORMED);
}

TEST(a_head_waits_for_its_body_and_is_the_last_if_that_does_not_come)
{
    begin();
    assert_int_equal(send_whole(BYTES(POST "Connection: keep-alive\r\nContent-Length: 2\r\n\r\na")),
                     REASON_NONE);
    assert_string_equal(passed_text(), "");
    assert_int_equal(stop_waiting(), REASON_NONE);
    assert_int_equal(send_whole(BYTES("b" GET)), REASON_NONE);
    assert_string_equal(passed_text(), POST CLOSE "Content-Length: 2\r\n\r\nab");
}

TEST(no_request_follows_one_whose_end_a_server_could_mistake)
{
    const char *const requests[] = {
        POST "Expect: 100-continue\r\nContent-Length: 1\r\n\r\na",
        POST "Content_Length: 35\r\n\r\n",
        arena_format(&arena, POST "Content-Length: 70000\r\n\r\n%070000d", 0),
        POST "Content-Length: 17\r\n\r\nxPUT / hTTp/1.1 \n",
        POST "Content-Length: 22\r\n\r\nGET http://b.example/\n",
        POST CHUNKED "\r\n8\r\nGET / HT\r\n8\r\nTP/1.1\r\n\r\n0\r\n\r\n",
    };

    FOR_EACH_IN_ARRAY (request, requests) {
        begin();
        assert_int_equal(send_in_pieces(text_of(*request), 7), REASON_NONE);
        assert_int_equal(stop_waiting(), REASON_NONE);
        assert_int_equal(send_whole(BYTES("PUT /next HTTP/1.1\r\n" HOST "\r\n")), REASON_NONE);
        assert_int_equal(server_says(BYTES("HTTP/1.1 200 OK\r\n" EMPTY)), REASON_NONE);
        assert_says(passed_text(), CLOSE);
        assert_null(strstr(passed_text(), "/next"));
        assert_true(inspection_has_heard_all(&inspection));
    }
}

TEST(a_request_in_a_body_passes_only_if_the_server_waits_for_that_body)
{
    static const struct {
        const char *reply;
        enum network_reason reason;
        bool passes;
    } cases[] = {
        {"", REASON_NONE, true},
        {"HTTP/1.1 100 Continue\r\n\r\n", REASON_NONE, true},
        {"HTTP/1.1 417 No\r\n" EMPTY, REASON_NONE, false},
        {"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.0 302 Found\r\n" EMPTY, REASON_NONE, false},
        {"HTTP/1.1 200 OK\r\n" EMPTY, REASON_MALFORMED, false},
        {"HTTP/1.1 413 Too large\r\n", REASON_MALFORMED, false},
        {"no HTTP at all\r\n", REASON_MALFORMED, false},
    };

    FOR_EACH_IN_ARRAY (one, cases) {
        begin();
        assert_int_equal(send_whole(BYTES(POST "Content-Length: 35\r\n\r\n" GET_OTHER)), REASON_NONE);
        hear_in_pieces(text_of(one->reply), 3);
        assert_int_equal(stop_waiting(), one->reason);
        assert_string_equal(passed_text(), one->passes ? POST CLOSE "Content-Length: 35\r\n\r\n" GET_OTHER
                                                       : POST CLOSE "Content-Length: 35\r\n\r\n");
    }
}

#define EARLIER_RESPONSES                                                          \
    "HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\n"                                \
    "HTTP/1.1 304 Same\r\nContent-Length: 99\r\n\r\n"                              \
    "HTTP/1.1 200 OK\r\nContent-Length: 17\r\n\r\nHTTP/1.1 417 No\r\n\r\n"         \
    "HTTP/1.1 103 Hints\r\n\r\nHTTP/1.1 200\r\n" CHUNKED "\r\n1\r\na\r\n0\r\n\r\n" \
    "HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 201 Made\r\n"

TEST(only_the_last_response_is_changed_and_nothing_follows_it)
{
    for (size_t piece = 1; piece < 400; piece += 19) {
        begin();
        assert_int_equal(send_whole(BYTES("HEAD / HTTP/1.1\r\n" HOST "\r\n" GET GET GET POST
                                          "Expect: 100-continue\r\nContent-Length: 1\r\n\r\na")),
                         REASON_NONE);
        assert_string_equal(hear_in_pieces(BYTES(EARLIER_RESPONSES EMPTY "HTTP/1.1 200 More\r\n"), piece),
                            EARLIER_RESPONSES CLOSE EMPTY);
    }
}

TEST(only_a_first_request_for_a_websocket_that_is_granted_ends_the_checks)
{
    begin();
    assert_int_equal(send_whole(BYTES(WEBSOCKET GET_OTHER)), REASON_NONE);
    assert_string_equal(passed_text(), WEBSOCKET);
    assert_int_equal(server_says(BYTES("HTTP/1.1 101 Yes\r\n\r\n")), REASON_NONE);
    assert_string_equal(passed_text(), WEBSOCKET GET_OTHER);

    begin();
    assert_int_equal(send_whole(BYTES(WEBSOCKET GET_OTHER)), REASON_NONE);
    assert_int_equal(server_says(BYTES("HTTP/1.1 200 No\r\n\r\n")), REASON_OTHER_NAME);

    begin();
    assert_int_equal(
        send_whole(BYTES(POST "Connection: Upgrade\r\nUpgrade: h2c\r\n\r\n" WEBSOCKET GET_OTHER)),
        REASON_OTHER_NAME);
    assert_null(strstr(passed_text(), "Upgrade:"));
}

TEST(other_protocols_pass_unread)
{
    assert_verdict(BYTES("SSH-2.0-client\r\n" GET_OTHER), REASON_NONE);
    assert_verdict(BYTES("GET key\r\n"), REASON_NONE);
    assert_verdict(BYTES("EHLO httpd-1\r\n"), REASON_NONE);
    assert_verdict(BYTES("OPTIONS rtsp://a.example/ RTSP/1.0\r\n"), REASON_NONE);
    assert_verdict(BYTES("get /key\r\n"), REASON_NONE);
    assert_verdict(BYTES("\0\0\0\x08\x04\xd2\x16\x2f"), REASON_NONE);
    assert_verdict(BYTES("\x16\x01\0\0\x07\0\0\0"), REASON_NONE);
    assert_verdict(BYTES("\x9c\0\0\x01"), REASON_NONE);
}

TEST(bytes_that_passed_undecided_cannot_become_a_request)
{
    begin();
    assert_int_equal(send_whole(BYTES("GET / HT")), REASON_NONE);
    assert_string_equal(passed_text(), "");
    assert_int_equal(stop_waiting(), REASON_NONE);
    assert_int_equal(send_whole(BYTES("TP/1.1\r\nHost: b.example\r\n\r\n")), REASON_MALFORMED);
    assert_string_equal(passed_text(), "GET / HT");
}

static struct bytes join(struct bytes a, struct bytes b)
{
    char *both = arena_alloc(&arena, a.length + b.length + 1, 1);

    memcpy(mempcpy(both, a.data, a.length), b.data, b.length);
    return (struct bytes){both, a.length + b.length};
}

/* `prefix`, a length in two bytes, and `bytes`. */
static struct bytes vector(struct bytes prefix, struct bytes bytes)
{
    char length[] = {(char)(bytes.length >> 8), (char)bytes.length};

    return join(join(prefix, (struct bytes){length, sizeof length}), bytes);
}

static struct bytes name_entry(const char *name)
{
    return vector(BYTES("\0"), text_of(name));
}

static struct bytes name_extension(struct bytes entries)
{
    return vector(BYTES("\0\0"), vector(BYTES(""), entries));
}

static struct bytes hello_message(struct bytes extensions)
{
    const struct bytes start = BYTES("\3\3thirty-two bytes, for the random\0\0\2\x13\1\1\0");

    return vector(BYTES("\1\0"), vector(start, join(vector(BYTES("\0\x15"), BYTES("padding")), extensions)));
}

static struct bytes in_records(struct bytes message, size_t size)
{
    struct bytes records = BYTES("");

    for (size_t at = 0; at < message.length; at += size) {
        const struct bytes part = {message.data + at,
                                   size < message.length - at ? size : message.length - at};

        records = join(records, vector(BYTES("\x16\3\1"), part));
    }
    return records;
}

static struct bytes hello_for(const char *name)
{
    return in_records(hello_message(name_extension(name_entry(name))), 1000);
}

TEST(a_hello_passes_only_with_the_one_right_name)
{
    const struct bytes right = name_entry("A.example");
    const struct bytes wrong = name_entry("b.example");

    for (size_t size = 1; size < 100; size += 7) {
        assert_verdict(in_records(hello_message(name_extension(right)), size), REASON_NONE);
        assert_verdict(in_records(hello_message(name_extension(wrong)), size), REASON_OTHER_NAME);
        assert_verdict(in_records(hello_message(BYTES("")), size), REASON_OTHER_NAME);
        assert_verdict(in_records(hello_message(name_extension(join(right, wrong))), size), REASON_MALFORMED);
        assert_verdict(in_records(hello_message(join(name_extension(wrong), name_extension(right))), size),
                       REASON_MALFORMED);
    }
    assert_verdict(hello_for("a.example\n"), REASON_OTHER_NAME);
}

TEST(a_hello_cannot_hide_behind_something_else)
{
    struct bytes odd_version = hello_for("b.example");

    odd_version.data[1] = 2;
    assert_verdict(odd_version, REASON_OTHER_NAME);
    assert_verdict(join(BYTES("\x15\3\1\0\2\1\x5a"), hello_for("b.example")), REASON_MALFORMED);
    assert_verdict(join(BYTES("\x16\3\1\0\0"), hello_for("b.example")), REASON_MALFORMED);
    assert_verdict(BYTES("\x80\x2e\1\3\3"), REASON_MALFORMED);
    assert_verdict(
        in_records(join(hello_message(name_extension(name_entry("a.example"))), BYTES("\1")), 1000),
        REASON_MALFORMED);
}

TEST(a_second_hello_is_checked_if_the_server_asks_for_one)
{
    const struct bytes start = BYTES("\x16\3\3\0\x58\2\0\0\x54\3\3");
    const struct bytes retry = BYTES("\xcf\x21\xad\x74\xe5\x9a\x61\x11\xbe\x1d\x8c\x02\x1e\x65\xb8\x91"
                                     "\xc2\xa2\x11\x16\x7a\xbb\x8c\x5e\x07\x9e\x09\xe2\xc8\xa8\x33\x9c");
    const struct bytes first = hello_for("a.example");
    const struct bytes sent =
        join(join(first, BYTES("\x14\3\3\0\1\1\x17\3\3\0\5early")), hello_for("b.example"));

    begin();
    assert_int_equal(send_whole(sent), REASON_NONE);
    assert_int_equal(server_says(start), REASON_NONE);
    assert_int_equal(evbuffer_get_length(passed), first.length);
    assert_int_equal(server_says(retry), REASON_OTHER_NAME);

    begin();
    assert_int_equal(send_whole(sent), REASON_NONE);
    assert_int_equal(server_says(join(start, BYTES("thirty-two bytes, for the random"))), REASON_NONE);
    assert_int_equal(evbuffer_get_length(passed), sent.length);
}

static struct bytes damaged(struct bytes bytes)
{
    static const char telling[] = "\r\n :;,0\t";
    const struct bytes copy = join(bytes, BYTES(""));

    for (uint64_t i = 1 + pick(3); i > 0; i--)
        copy.data[pick(copy.length)] = (char)(pick(2) ? telling[pick(sizeof telling)] : (char)pick(256));
    return copy;
}

TEST(a_damaged_hello_passes_only_with_the_name_in_it)
{
    for (int round = 0; round < 5000; round++) {
        const struct bytes bytes = damaged(hello_for(PICK("a.example", "unrelated.test")));
        struct hello hello;

        if (hello_parse((const uint8_t *)bytes.data, bytes.length, &hello) == HELLO_COMPLETE)
            assert_true(hello.length <= bytes.length);
        begin();
        if (send_in_pieces(bytes, 1 + pick(100)) == REASON_NONE && inspection.stage == AWAIT_SERVER_HELLO)
            assert_null(memmem(bytes.data, bytes.length, "unrelated", 9));
    }
}

/* Were it otherwise, a server that reads as the gateway does could find a request that it had not. */
TEST(what_passes_of_damaged_requests_would_pass_again_unchanged)
{
    for (int round = 0; round < 20000; round++) {
        const struct bytes bytes = damaged(BYTES(POST "Content-Length: 3\r\nX: y\r\n\r\nabc" POST CHUNKED
                                                      "\r\n2;a\r\nab\r\n0\r\nX: y\r\n\r\n" GET));

        begin();
        inspection.stage = INSPECT_REQUESTS;
        (void)send_in_pieces(bytes, 1 + pick(200));

        const struct bytes once = {(char *)passed_text(), evbuffer_get_length(passed)};
        begin();
        inspection.stage = INSPECT_REQUESTS;
        assert_int_equal(send_whole(once), REASON_NONE);
        assert_int_equal(stop_waiting(), REASON_NONE);
        assert_int_equal(evbuffer_get_length(passed), once.length);
        assert_memory_equal(passed_text(), once.data, once.length);
    }
}

SUITE(inspection, CASE(requests_for_the_host_pass_unchanged), CASE(no_request_passes_that_names_another_host),
      CASE(no_request_passes_that_can_be_read_in_two_ways),
      CASE(chunks_are_framed_afresh_without_extensions_or_trailers),
      CASE(a_head_waits_for_its_body_and_is_the_last_if_that_does_not_come),
      CASE(no_request_follows_one_whose_end_a_server_could_mistake),
      CASE(a_request_in_a_body_passes_only_if_the_server_waits_for_that_body),
      CASE(only_the_last_response_is_changed_and_nothing_follows_it),
      CASE(only_a_first_request_for_a_websocket_that_is_granted_ends_the_checks),
      CASE(other_protocols_pass_unread), CASE(bytes_that_passed_undecided_cannot_become_a_request),
      CASE(a_hello_passes_only_with_the_one_right_name), CASE(a_hello_cannot_hide_behind_something_else),
      CASE(a_second_hello_is_checked_if_the_server_asks_for_one),
      CASE(a_damaged_hello_passes_only_with_the_name_in_it),
      CASE(what_passes_of_damaged_requests_would_pass_again_unchanged));
