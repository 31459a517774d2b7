/* A successful answer of any size, whose start is held back. A failure that comes early can so still have its
 * own status. One that comes later breaks the connection, because the route returns without held_body_end. */
#pragma once

#include "cmd/api/request.h"
#include "libcontainer-c/protocol/link.h"

struct held_body {
    struct request *request;
    const char *type;
    pair_list headers; /* sent only with the status 200 */

    bool has_begun;
    byte_list held;
};

/* Returns false once the client has gone. */
MUST_CHECK bool held_body_add(struct held_body *body, struct bytes more);
void held_body_end(struct held_body *body);
