/* An image's name in a registry, such as "python:3.12" or "registry.example:5000/team/tool@sha256:HEX". */
#pragma once

#include "base/arena.h"
#include "base/error.h"

struct image_reference {
    const char *registry;   /* HOST or HOST:PORT; "docker.io" if none was written */
    const char *repository; /* "library/python" */
    const char *tag;        /* "latest" if neither a tag nor a digest was written; NULL with a digest */
    const char *digest;     /* "sha256:HEX", or NULL */
    const char *full;       /* REGISTRY/REPOSITORY:TAG or REGISTRY/REPOSITORY@DIGEST: the name in the store */
};

MUST_CHECK bool image_reference_parse(struct arena *arena, const char *text,
                                      struct image_reference *reference, struct error *err);

/* Whether the text is 64 lower-case hexadecimal digits. */
bool is_sha256_hex(const char *text);

/* Returns what follows "sha256:" in a well-formed digest, or NULL. */
const char *digest_hex(const char *digest);
