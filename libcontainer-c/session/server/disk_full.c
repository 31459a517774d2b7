/* What a full sandbox means for requests: which are refused, and which commands are said to have ended for
 * it. */
#include "libcontainer-c/session/server/internal.h"

#include "base/text.h"
#include "libcontainer-c/protocol/operation.h"

#include <errno.h>
#include <signal.h>

/* A command that fails this soon after an overrun is taken to have failed because of it. */
enum { BLAME_MS = 5000 };

static const char *describe_cap(struct arena *arena, const struct server *server, enum limit limit)
{
    if (server->warden->disk.state.at_floor)
        return "the host's disk is nearly full";
    return arena_format(arena, "scratch %slimit of %s reached", limit == LIMIT_SCRATCH ? "" : "file ",
                        limit_format(limit, server->warden->plan->limits[limit]).text);
}

static void fail_for_room(const struct server *server, enum limit limit, struct session_end *end)
{
    OWNED_ARENA arena = {0};

    refuse(end, SESSION_OPERATION, "no space left in the sandbox: %s (%s)",
           describe_cap(&arena, server, limit), limit_key(limit)->name);
    end->error.code = ENOSPC;
    text_format(end->key, sizeof end->key, "%s", limit_key(limit)->name);
}

/* The host's disk can get room again while the sandbox is idle, and so while its watcher sleeps. */
bool disk_admits(struct server *server, const struct session_request *request, struct session_end *end)
{
    static const char *const growing[] = {OPERATION_WRITE, OPERATION_MKDIR, OPERATION_SYMLINK};
    struct disk_watch *disk = &server->warden->disk;

    if (disk->state.full && disk->state.at_floor)
        disk_watch_ask(disk, DISK_IS_FULL);
    if (!disk->state.full || request->ask != ASK_OPERATE ||
        !strings_contain(STRINGS_OF(growing), request->args.items[0]))
        return true;
    fail_for_room(server, disk->state.limit, end);
    return false;
}

static bool saw_overrun(const struct server *server, const struct command *command)
{
    const struct disk_watch *disk = &server->warden->disk;

    return disk->state.overruns != command->overruns_before && clock_now_ms() - disk->overrun_ms < BLAME_MS;
}

/* A program that is kept from writing dies of SIGXFSZ, or fails in its own way if it ignores that signal. One
 * that was killed may have taken its unlinked files with it, so that the sandbox is no longer full. */
static bool has_failed_for_room(const struct server *server, const struct command *command)
{
    const int status = command->end.exit_code;
    const bool full = server->warden->disk.state.full;
    const bool was_ended = status == 128 + SIGXFSZ || status == KILLED_STATUS;

    if (status == 0 || command->signals_sent || command_is_stopped(command))
        return false;
    return saw_overrun(server, command) ? full || was_ended : full && status == 128 + SIGXFSZ;
}

/* The watcher is asked first, so that the caller's next request finds the sandbox as this command has left
 * it. */
void disk_note_end(struct server *server, struct command *command)
{
    const struct disk_state *state = &server->warden->disk.state;

    if (command->kind == COMMAND_PORT || command->kind == COMMAND_DOWNLOAD)
        return;
    disk_watch_ask(&server->warden->disk, DISK_IS_FULL);
    if (command->kind != COMMAND_PROGRAM || command->end.status != SESSION_DONE ||
        !has_failed_for_room(server, command))
        return;
    command->caps_hit |= 1U << state->limit;
    command->stated = (struct stated_ending){
        ENDING_SCRATCH, describe_cap(&command->arena, server, state->limit), limit_key(state->limit)->name};
}

void disk_explain_if_full(const struct server *server, struct session_end *end)
{
    const struct disk_state *state = &server->warden->disk.state;
    OWNED_ARENA arena = {0};

    if (state->full)
        fail(&end->error, "no file can be written until some are deleted: %s (%s)",
             describe_cap(&arena, server, state->limit), limit_key(state->limit)->name);
}

void disk_explain_end(const struct server *server, struct command *command)
{
    const struct disk_state *state = &server->warden->disk.state;
    struct session_end *end = &command->end;

    if (command->kind == COMMAND_UPLOAD && end->status == SESSION_OPERATION &&
        (end->error.code == EFBIG || saw_overrun(server, command)))
        fail_for_room(server, state->overruns > 0 ? state->limit : LIMIT_SCRATCH, end);
    if (command->kind == COMMAND_PROGRAM && !*end->error.message &&
        (end->exit_code != 0 || saw_overrun(server, command)))
        disk_explain_if_full(server, end);
}
