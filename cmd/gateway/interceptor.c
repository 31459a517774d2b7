/* Sets up the two OpenSSL sessions of a connection whose TLS the gateway terminates. */
#include "cmd/gateway/interceptor.h"

#include <openssl/err.h>
#include <openssl/x509v3.h>

/* The protocol list in ALPN's format. The gateway can check requests in no other version of HTTP. */
static const unsigned char http_1_1[] = "\x08http/1.1";

static int choose_protocol(SSL *session, const unsigned char **chosen, unsigned char *chosen_length,
                           const unsigned char *offered, unsigned offered_length, void *context)
{
    (void)session, (void)context;
    return SSL_select_next_proto((unsigned char **)chosen, chosen_length, http_1_1, sizeof http_1_1 - 1,
                                 offered, offered_length) == OPENSSL_NPN_NEGOTIATED
               ? SSL_TLSEXT_ERR_OK
               : SSL_TLSEXT_ERR_NOACK;
}

/* No session is ever resumed, so each connection's server is verified in full. */
static SSL_CTX *make_context(const SSL_METHOD *method)
{
    SSL_CTX *context = SSL_CTX_new(method);

    if (!context)
        return NULL;
    if (SSL_CTX_get_min_proto_version(context) < TLS1_2_VERSION)
        SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET | SSL_OP_IGNORE_UNEXPECTED_EOF);
    SSL_CTX_set_mode(context, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER |
                                  SSL_MODE_RELEASE_BUFFERS);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_num_tickets(context, 0);
    return context;
}

bool interceptor_prepare(struct interceptor *interceptor, const struct gateway_settings *settings,
                         struct error *err)
{
    if (!settings->authority || !settings->trust_roots)
        return fail(err, "credentials need a certificate authority and trust roots");
    *interceptor = (struct interceptor){.to_workload = make_context(TLS_server_method()),
                                        .to_server = make_context(TLS_client_method()),
                                        .key = key_generate(),
                                        .unread_roots = settings->trust_roots};
    if (!interceptor->to_workload || !interceptor->to_server || !interceptor->key ||
        SSL_CTX_set_alpn_protos(interceptor->to_server, http_1_1, sizeof http_1_1 - 1) != 0)
        return fail_openssl(err, "set up TLS");
    SSL_CTX_set_alpn_select_cb(interceptor->to_workload, choose_protocol, NULL);
    SSL_CTX_set_verify(interceptor->to_server, SSL_VERIFY_PEER, NULL);
    return authority_parse(settings->authority, &interceptor->authority, err);
}

/* Parsing the trust roots takes longer than all the rest of the gateway's start, so it is put off until the
 * first connection that needs them. A root that cannot be parsed is skipped, and so is not trusted. */
static void read_roots(struct interceptor *interceptor)
{
    BIO *text = BIO_new_mem_buf(interceptor->unread_roots, -1);

    while (text && !BIO_eof(text)) {
        const size_t before = BIO_ctrl_pending(text);
        X509 *root = PEM_read_bio_X509_AUX(text, NULL, NULL, NULL);

        if (root)
            X509_STORE_add_cert(SSL_CTX_get_cert_store(interceptor->to_server), root);
        X509_free(root);
        if (BIO_ctrl_pending(text) == before)
            break;
    }
    BIO_free(text);
    ERR_clear_error();
    interceptor->unread_roots = NULL;
}

static SSL *discard(SSL *session)
{
    SSL_free(session);
    ERR_clear_error();
    return NULL;
}

static bool read_after(SSL *session, struct evbuffer *already_read, int fd)
{
    BIO *buffer = BIO_new(BIO_f_buffer());
    BIO *socket = buffer ? BIO_new_socket(fd, BIO_NOCLOSE) : NULL;

    SSL_set0_rbio(session, BIO_push(buffer, socket));
    return socket && BIO_set_buffer_read_data(buffer, evbuffer_pullup(already_read, -1),
                                              (long)evbuffer_get_length(already_read)) == 1;
}

SSL *interceptor_accept(struct interceptor *interceptor, const struct host_name *host, int fd,
                        struct evbuffer *already_read)
{
    SSL *session = SSL_new(interceptor->to_workload);
    X509 *certificate = authority_certify(&interceptor->authority, interceptor->key, host);
    const bool ready = session && certificate &&
                       SSL_use_cert_and_key(session, certificate, interceptor->key, NULL, 1) == 1 &&
                       SSL_set_wfd(session, fd) == 1 && read_after(session, already_read, fd);

    X509_free(certificate);
    if (!ready)
        return discard(session);
    SSL_set_accept_state(session);
    return session;
}

SSL *interceptor_connect(struct interceptor *interceptor, const struct host_name *host, int fd)
{
    if (interceptor->unread_roots)
        read_roots(interceptor);

    SSL *session = SSL_new(interceptor->to_server);
    if (!session)
        return discard(session);
    SSL_set_hostflags(session, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS | X509_CHECK_FLAG_NEVER_CHECK_SUBJECT);
    if (X509_VERIFY_PARAM_set1_host(SSL_get0_param(session), host->text, 0) != 1 ||
        SSL_set_tlsext_host_name(session, host->text) != 1 || SSL_set_fd(session, fd) != 1)
        return discard(session);
    SSL_set_connect_state(session);
    return session;
}
