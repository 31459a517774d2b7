/* The service's certificate and private key. */
#pragma once

#include "base/file.h"

struct tls_identity {
    struct bytes certificate, private_key; /* as PEM */
};

/* Reads and closes the two files that the launcher has opened, and checks that they belong together. */
MUST_CHECK bool tls_read_identity(struct arena *arena, struct tls_identity *identity, struct error *err);
