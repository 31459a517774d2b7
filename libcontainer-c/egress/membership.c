/* The documents that a supervisor and its members' wardens exchange. Each is a length followed by JSON. */
#include "libcontainer-c/egress/supervisor.h"

#include "base/fd.h"
#include "libcontainer-c/linux/unix_socket.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

enum { PATIENCE_SECONDS = 10 };

const struct schema greeting_schema = {
    OBJECT_OF(struct greeting,
              MEMBER(struct greeting, "provenance", provenance, &provenance_schema, REQUIRED)),
};

const struct schema welcome_schema = {
    OBJECT_OF(struct welcome, MEMBER(struct welcome, "certificate", certificate, &schema_string, REQUIRED)),
};

const struct schema farewell_schema = {
    OBJECT_OF(struct farewell, MEMBER(struct farewell, "ledger", totals, &network_schema, OPTIONAL),
              MEMBER(struct farewell, "losses", losses, &losses_schema, OPTIONAL),
              MEMBER(struct farewell, "last", last, &schema_bool, OPTIONAL)),
};

/* Sets a timeout, so that neither side can hang because the other has stopped. */
static bool set_timeout(int connection, int direction)
{
    const struct timeval patience = {.tv_sec = PATIENCE_SECONDS};

    return setsockopt(connection, SOL_SOCKET, direction, &patience, sizeof patience) == 0;
}

bool document_send(int connection, const struct schema *schema, const void *document, int fd,
                   struct error *err)
{
    OWNED_ARENA arena = {0};
    const struct bytes text = schema_format(&arena, schema, document);
    const uint64_t length = text.length;

    return (set_timeout(connection, SO_SNDTIMEO) && unix_send(connection, &length, sizeof length, fd) &&
            fd_write_all(connection, text.data, text.length)) ||
           fail_errno(err, "talk to the gateway's supervisor");
}

bool document_receive(struct arena *arena, int connection, const struct schema *schema, void *document,
                      int *fd, struct error *err)
{
    uint64_t length = 0;

    errno = ECONNRESET;
    if (!set_timeout(connection, SO_RCVTIMEO) ||
        unix_receive(connection, &length, sizeof length, fd) != sizeof length || length > JSON_MAX_BYTES)
        return fail_errno(err, "hear from the gateway's supervisor");

    const struct bytes text = {arena_alloc(arena, length + 1, 1), length};
    if (TEMP_FAILURE_RETRY(recv(connection, text.data, length, MSG_WAITALL)) != (ssize_t)length)
        return fail_errno(err, "hear from the gateway's supervisor");
    return schema_parse(arena, "the supervisor's document", text, schema, document, err);
}
