/* A TLS client's hello, and in a second section what the server says. OpenSSL reads the same hello, as a
 * server would. */
#include "tests/fuzz/support/fuzz.h"

#include "cmd/gateway/inspection.h"

#include <openssl/err.h>
#include <openssl/ssl.h>

static enum hello_state parse_exactly(struct arena *arena, const char *bytes, size_t length,
                                      struct hello *hello)
{
    return hello_parse(memcpy(arena_alloc(arena, length, 1), bytes, length), length, hello);
}

static int compare_names(SSL *server, int *alert, void *unused)
{
    enum { NAME_AT = 5 };
    const struct hello *ours = SSL_get_app_data(server);
    const unsigned char *extension = NULL;
    struct host_name theirs = {""};
    size_t length = 0;

    (void)unused;
    if (SSL_client_hello_get0_ext(server, TLSEXT_TYPE_server_name, &extension, &length) &&
        length >= NAME_AT && !host_name_parse((const char *)extension + NAME_AT, length - NAME_AT, &theirs))
        theirs = (struct host_name){""};
    require(text_equal(theirs.text, ours->name.text));
    *alert = SSL_AD_CLOSE_NOTIFY;
    return SSL_CLIENT_HELLO_ERROR;
}

static void check_against_openssl(const char *records, struct hello *hello)
{
    static SSL_CTX *context;

    if (!context) {
        context = SSL_CTX_new(TLS_server_method());
        SSL_CTX_set_client_hello_cb(context, compare_names, NULL);
    }
    SSL *server = SSL_new(context);
    SSL_set_app_data(server, hello);
    SSL_set_bio(server, BIO_new_mem_buf(records, (int)hello->length), BIO_new(BIO_s_null()));
    require(SSL_accept(server) <= 0);
    SSL_free(server);
    ERR_clear_error();
}

/* It is the same hello without what follows it, and no hello without its last byte. */
static void check_bounds(struct arena *arena, struct bytes records, const struct hello *hello)
{
    struct hello other;

    require(hello->length <= records.length);
    require(parse_exactly(arena, records.data, hello->length, &other) == HELLO_COMPLETE);
    require(other.length == hello->length && text_equal(other.name.text, hello->name.text));
    require(parse_exactly(arena, records.data, hello->length - 1, &other) == HELLO_INCOMPLETE);
}

static const struct destination destination = {.is_name = true, .host = {"api.example"}, .port = 443};

/* `*passed` is a count, since the bytes must be the client's own. */
static enum network_reason inspect(part_list pieces, struct bytes whole, struct bytes reply, size_t *passed)
{
    struct evbuffer *out = evbuffer_new();
    struct evbuffer *said = evbuffer_new();
    enum network_reason reason = REASON_NONE;
    struct inspection inspection;

    inspection_start(&inspection, &destination, INSPECT_HELLO);
    evbuffer_add(said, reply.data, reply.length);
    inspection_hear(&inspection, said);
    for (size_t i = 0; i < pieces.count && reason == REASON_NONE; i++) {
        evbuffer_add(inspection.held, pieces.items[i].data, pieces.items[i].length);
        reason = inspection_run(&inspection, out);
    }
    *passed = evbuffer_get_length(out);
    require(*passed <= whole.length);
    require_same(((struct bytes){(char *)evbuffer_pullup(out, -1), *passed}),
                 ((struct bytes){whole.data, *passed}));
    inspection_free(&inspection);
    evbuffer_free(said);
    evbuffer_free(out);
    return reason;
}

void fuzz_one(struct arena *arena, struct bytes input)
{
    struct bytes records = next_section(arena, &input);
    struct hello hello;
    const bool complete = parse_exactly(arena, records.data, records.length, &hello) == HELLO_COMPLETE;
    size_t at_once = 0;
    size_t in_pieces = 0;

    if (complete) {
        check_bounds(arena, records, &hello);
        check_against_openssl(records.data, &hello);
    }
    require(inspect((part_list){&records, 1, 0}, records, input, &at_once) ==
            inspect(split_up(arena, records), records, input, &in_pieces));
    require(at_once == in_pieces);
    require((at_once > 0) == (complete && text_equal(hello.name.text, destination.host.text)));
}
