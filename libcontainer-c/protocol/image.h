/* What the runtime and the image helper say to each other. The runtime starts one helper for each job:
 *
 *     a source (JOB_FETCH, JOB_READ)      the runtime                     an unpacker, one for each layer
 *     verifies and decompresses blobs ──▶ hashes the tar, passes it on ──▶ writes the files
 *
 * So a layer's ID is computed by a process that parses none of its bytes, and a helper that an image has
 * taken over cannot plant files under another layer's ID. */
#pragma once

#include "spec/schema.h"

/* The helper's descriptors. It reads its job from stdin, and writes its result to stdout before IMAGE_DONE.
 */
enum {
    IMAGE_CHANNEL_FD = 3, /* a SOCK_SEQPACKET socket for the messages below */
    IMAGE_SPOOL_FD,       /* a source's empty, unnamed file */
    IMAGE_INPUT_FD,       /* the archive to read, or the tar to unpack */
};

struct registry_login {
    const char *username, *password, *identity_token, *registry_token; /* each may be NULL */
};

struct image_job {
    enum image_job_kind {
        JOB_LOG_IN, /* the result is a struct registry_login */
        JOB_FETCH,  /* for this and the next, a struct image_description */
        JOB_READ,
        JOB_UNPACK, /* the opaque directories' paths, as packed strings */
    } kind;
    const char *name; /* the reference; for JOB_READ, the image to choose if there are several */
    uint64_t max_bytes, max_files;

    string_list environment; /* empty in a request's pull */
    struct registry_login login;
    bool plain_http;
    bool for_tenant;
    string_list deny, private_ranges; /* these and the next two are from the tenant's profile */
    const char *ca_file, *proxy;

    bool is_directory; /* JOB_READ has no input, and asks for files with IMAGE_OPEN */

    const char *tree;  /* the directory to unpack in */
    uint32_t first_id; /* the start of a range of host IDs; 0 if the files are all to be the caller's */
};

struct described_layer {
    const char *diff_id; /* the uncompressed tar's digest; NULL for a plain tar, which claims none */
};

struct image_description {
    const char *digest; /* NULL for a plain tar */
    LIST(struct described_layer) layers;
    string_list env;
    const char *workdir, *user;
};

extern const struct schema image_job_schema, registry_login_schema, image_description_schema;

enum { IMAGE_ID_RANGE = 65536 };

struct unpack_totals {
    uint64_t bytes, files;
    uint64_t devices, attributes; /* how many were dropped */
    uint64_t owners;              /* how many files went to nobody, having an owner beyond the range */
};

struct image_message {
    enum image_message_kind {
        IMAGE_DONE,
        IMAGE_FAILED,   /* with `error` */
        IMAGE_PROGRESS, /* `number` bytes of `total` */
        IMAGE_OPEN,     /* asks for the file whose name is in `error.message` */

        /* From the runtime. */
        IMAGE_OPENED,     /* with a descriptor, or with `error` */
        IMAGE_SEND_LAYER, /* with a socket for layer `number`. The source says IMAGE_DONE once the blob is
                             verified, and again once it has written the tar. */
    } kind;
    uint64_t number, total;
    struct unpack_totals totals;
    struct error error;
};
