/* The result of a call of a tool, while it is put together: small enough for a model's context, with links to
 * whatever it has no room for. */
#pragma once

#include "cmd/api/mcp/resources.h"
#include "libcontainer-c/protocol/mcp.h"

/* Start with all zeros. */
struct reply {
    struct arena arena;
    string_list notes;           /* runcage's own words, which come first, where no workload's can stand */
    const char *output, *errors; /* each may be NULL */
    pair_list images;            /* from media type to base64 */
    LIST(struct resource_link) links;
    size_t unlinked; /* how many more resources there are */
    bool failed;

    const char *unfinished;         /* the URI of a call that still runs; NULL for any other */
    const struct json *from_warden; /* the whole result of run_code, but for its links; may be NULL */
};

#define OWNED_REPLY CLEANUP(reply_free) struct reply
void reply_free(struct reply *reply);

/* Makes the note one printable line. */
void reply_note(struct reply *reply, const char *format, ...) PRINTF_LIKE(2, 3);
void reply_fail(struct reply *reply, const char *why);

/* The link's strings must last as long as the reply. */
void reply_link(struct reply *reply, struct resource_link link);

/* Attaches the file as an image if it is one and there is room, and otherwise links to it. */
void reply_add_file(struct reply *reply, const char *name, struct bytes content);

/* Cuts long output, and links to the whole. */
void reply_set_output(struct reply *reply, struct bytes output, struct bytes errors);

/* Shows text as it is. Of a long one it shows the first page, and links to the whole. */
void reply_set_text(struct reply *reply, const char *name, struct bytes text);

/* Shows a page of a resource that is text. */
MUST_CHECK bool reply_set_page(struct reply *reply, const char *uri, size_t offset, struct error *err);

/* `is_structured` says that the tool has an output schema, as run_code does. */
void reply_send(struct reply *reply, const struct asker *asker, bool is_structured);
