/* The certificate authority that is made for one sandbox, and the certificates that it signs. */
#pragma once

#include "spec/network.h"

#include <openssl/x509.h>

struct authority {
    EVP_PKEY *key;
    X509 *certificate;
};

/* Makes a new authority, and prints its key and then its certificate in PEM. */
MUST_CHECK bool authority_print_new(FILE *to, struct error *err);
MUST_CHECK bool authority_parse(const char *pem, struct authority *authority, struct error *err);

/* These return NULL on failure, and the caller frees the result. */
EVP_PKEY *key_generate(void);
X509 *authority_certify(const struct authority *authority, EVP_PKEY *key, const struct host_name *host);

/* Sets `err` from OpenSSL's error queue, and returns false. */
bool fail_openssl(struct error *err, const char *what);
