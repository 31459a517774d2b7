#include "cmd/api/tls.h"

#include "base/fd.h"
#include "libcontainer-c/protocol/service.h"

#include <gnutls/gnutls.h>
#include <string.h>

enum { MAX_PEM_BYTES = 1 << 20 };

static gnutls_datum_t datum_of(struct bytes pem)
{
    return (gnutls_datum_t){(unsigned char *)pem.data, (unsigned)pem.length};
}

static bool holds(struct bytes pem, const char *label)
{
    return memmem(pem.data, pem.length, label, strlen(label)) != NULL;
}

/* libmicrohttpd would only say that it cannot start. */
static bool check_identity(const struct tls_identity *identity, struct error *err)
{
    const gnutls_datum_t certificate = datum_of(identity->certificate);
    const gnutls_datum_t private_key = datum_of(identity->private_key);
    gnutls_certificate_credentials_t trial = NULL;
    int result = gnutls_certificate_allocate_credentials(&trial);

    if (result == GNUTLS_E_SUCCESS) {
        result = gnutls_certificate_set_x509_key_mem(trial, &certificate, &private_key, GNUTLS_X509_FMT_PEM);
        gnutls_certificate_free_credentials(trial);
    }
    if (result < 0 && holds(identity->certificate, "PRIVATE KEY-----") &&
        holds(identity->private_key, "CERTIFICATE-----") && !holds(identity->private_key, "PRIVATE KEY-----"))
        return fail(err, "--tls-cert names a private key and --tls-key a certificate: swap them");
    return result >= 0 ||
           fail(err,
                "--tls-cert and --tls-key must be a certificate and its unencrypted key, both in PEM: %s",
                gnutls_strerror(result));
}

bool tls_read_identity(struct arena *arena, struct tls_identity *identity, struct error *err)
{
    OWNED_FD certificate = API_CERTIFICATE_FD;
    OWNED_FD private_key = API_PRIVATE_KEY_FD;

    return file_read_fd(arena, certificate, "--tls-cert", MAX_PEM_BYTES, &identity->certificate, err) &&
           file_read_fd(arena, private_key, "--tls-key", MAX_PEM_BYTES, &identity->private_key, err) &&
           check_identity(identity, err);
}
