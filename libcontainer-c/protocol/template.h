/* E2B's template builds, as the api program and the launcher's workers speak of them. The workers trust none
 * of it. */
#pragma once

#include "libcontainer-c/protocol/session_record.h"

enum { MAX_BUILD_STEPS = 200, MAX_TEMPLATE_TAGS = 16, MAX_UPLOAD_BYTES = 1 << 30 };

#define UPLOAD_TOO_LARGE "the files of one COPY may take 1GiB as an archive"

#define DEFAULT_TAG ":default"

/* The name in the store of E2B's "NAME:TAG", in which the tag "default" is the same as none. NULL stays NULL.
 */
const char *template_stored_name(struct arena *arena, const char *name);

struct build_step {
    enum step_kind { STEP_RUN, STEP_COPY, STEP_ENV, STEP_WORKDIR, STEP_USER } kind;
    string_list args;
    const char *files_hash; /* for COPY: the upload's name, which is the client's hash of the files */
    bool force;             /* neither this step nor a later one is reused */
};

extern const struct name step_names[];

struct recipe {
    const char *from_image, *from_template; /* with neither, it starts from the request's base */
    LIST(struct build_step) steps;
    bool force;
};

/* The file of API_TEMPLATE and API_UPLOAD. */
struct template_request {
    enum template_ask {
        TEMPLATE_FIND,        /* `name` */
        TEMPLATE_REMOVE,      /* `name` */
        TEMPLATE_REMOVE_ONE,  /* just the image `name`: no tags of it, and no uploads or kept steps */
        TEMPLATE_REGISTER,    /* `name`, `tags` and the three sizes; answers with `build` */
        TEMPLATE_FIND_UPLOAD, /* `files_hash`; answers with `present`, `expiry` and an access token */
        TEMPLATE_START,       /* `build` and `recipe` */
        TEMPLATE_STATUS,      /* `build` and `log_offset` */
    } ask;
    const char *name, *build, *files_hash;
    string_list tags;
    uint64_t cpus, memory_mib, disk_mib; /* the least that the client needs; 0 if it has not said */
    struct recipe recipe;
    uint64_t log_offset; /* in entries */
    uint64_t expiry;     /* for API_UPLOAD: that of its token, in seconds since 1970 */
};

struct build_entry {
    uint64_t time_ms;
    const char *level, *message;
};

/* The answer to any API_TEMPLATE. A build's state is also stored in this form. */
struct template_answer {
    const char *name, *build;
    string_list tags;
    enum build_status { BUILD_WAITING, BUILD_BUILDING, BUILD_READY, BUILD_ERROR } status;
    const char *reason, *step; /* why it has failed, and where: "base", "finalize" or a number from 1 */
    LIST(struct build_entry) log;
    bool present;
    uint64_t expiry;
};

extern const struct name build_status_names[];
extern const struct schema template_request_schema, template_answer_schema, build_entry_schema;

/* An upload's URL carries an access token that is derived for this in place of a sandbox's ID. No sandbox can
 * have it as its ID. */
void upload_subject(const char *files_hash, uint64_t expiry, char subject[SESSION_ID_LENGTH + 1]);
