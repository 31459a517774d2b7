#include "libcontainer-c/session/succession.h"

#include "base/fd.h"
#include "base/log.h"
#include "libcontainer-c/session/lasting.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <unistd.h>

int succession_begin(const struct runtime *runtime, const char *id, struct error *err)
{
    OWNED_ARENA arena = {0};
    OWNED_FD predecessor = lasting_connect(runtime, id, err);
    struct session_end end;

    if (predecessor < 0)
        return -1;
    if (session_call(&arena, predecessor, &(struct session_request){.ask = ASK_HAND_OVER}, NULL, &end))
        return fd_take(&predecessor);
    *err = end.error;
    return -1;
}

bool succession_restore(struct server *server, const struct sandbox_recipe *old, struct error *err)
{
    const struct session_record *record = &old->record;
    const uint64_t now = calendar_now_ms();

    FOR_EACH (forward, record->forwards)
        if (!forward_add(server, &(struct port_forward){forward->host_port, forward->port}, err))
            return false;
    return lifetime_inherit(server,
                            record->paused || !record->end_ms ? old->left_ms : MAX(record->end_ms, now) - now,
                            record->paused, err);
}

void succession_confirm(int predecessor)
{
    if (predecessor >= 0 && !session_send(predecessor, SESSION_INPUT_END, NULL, 0))
        log_debug("the sandbox's old warden has gone");
}

void succession_give_up(int predecessor, const char *id, struct error *err)
{
    OWNED_ARENA arena = {0};
    struct session_message *message = arena_alloc(&arena, 1, sizeof *message);
    const struct error cause = *err;

    (void)shutdown(predecessor, SHUT_WR);
    session_receive(predecessor, message);
    if (message->end.status == SESSION_DONE)
        fail(err,
             "%s; the sandbox is paused with the files that it had (to go on: runcage sandbox resume %s)%s%s",
             cause.message, id, *message->end.error.message ? "; " : "", message->end.error.message);
    else
        fail(err, "%s; %s", cause.message, message->end.error.message);
}

void succession_await(const struct server *server)
{
    struct session_end end = {0};
    char kind = 0;

    if (fcntl(server->successor, F_SETFL, 0) == 0 &&
        TEMP_FAILURE_RETRY(read(server->successor, &kind, 1)) == 1 && kind == SESSION_INPUT_END)
        return;
    end.status = server_park(server, &end.error) ? SESSION_DONE : SESSION_FAILED;
    if (!session_send(server->successor, SESSION_END, &end, sizeof end) && end.status != SESSION_DONE)
        log_error("sandbox %s: %s", server->record.id, end.error.message);
}
