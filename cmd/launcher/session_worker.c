#include "cmd/launcher/session_worker.h"

#include "base/fd.h"
#include "base/log.h"
#include "base/path.h"
#include "base/text.h"
#include "base/unix_message.h"
#include "cmd/launcher/warden.h"
#include "libcontainer-c/protocol/mcp.h"
#include "libcontainer-c/protocol/operation.h"
#include "libcontainer-c/protocol/snapshot.h"
#include "libcontainer-c/sandbox/artifact_directories.h"
#include "libcontainer-c/session/lasting.h"
#include "libcontainer-c/storage/image_store.h"

#include <errno.h>
#include <stdio.h>
#include <sys/random.h>
#include <unistd.h>

struct held_sandbox {
    const struct launcher *launcher;
    uint32_t number;
    struct arena arena; /* for the rest, which is NULL while there is no sandbox */
    const char *id;
    const char *name; /* of the sandbox, of its snapshot, and of its directory of artifacts */
};

static bool ask_warden(struct held_sandbox *held, struct session_request request, struct bytes *answer,
                       struct session_end *end)
{
    *end = (struct session_end){.status = SESSION_SANDBOX_GONE};

    OWNED_FD warden = lasting_connect(&held->launcher->settings.runtime, held->id, &end->error);
    if (warden < 0 && end->error.code != ENOENT)
        end->status = SESSION_FAILED;
    return warden >= 0 && session_call(&held->arena, warden, &request, answer, end);
}

static void forget_sandbox(struct held_sandbox *held)
{
    arena_free(&held->arena);
    held->id = held->name = NULL;
}

static bool has_snapshot(struct held_sandbox *held)
{
    OWNED_IMAGE_STORE store = NO_IMAGE_STORE;
    struct image image;
    struct error absent;

    return image_store_open(&held->arena, runtime_images(&held->arena), &store, &absent) &&
           image_find(&held->arena, &store, NULL, held->name, &image, &absent);
}

/* The model is told too, because an editor may hide what a server writes to stderr. */
static void tell_of_changes(const char *where, const char *name, struct error *news)
{
    fail(news,
         "The changes are kept %s %s. `runcage sandbox diff %s` shows them, and `runcage sandbox apply %s` "
         "applies them.",
         where, name, name, name);
    (void)dprintf(STDERR_FILENO, "runcage: %s\n", news->message);
}

/* For a sandbox that has ended by itself. Its warden has kept its changes. */
static void note_end(struct held_sandbox *held, struct error *news)
{
    const char *why = lasting_explain_end(&held->arena, &held->launcher->settings.runtime, held->id, NULL);
    struct error kept = {0};

    if (!why)
        why = "its warden has died";
    log_notice("the sandbox has ended: %s", why);
    if (has_snapshot(held))
        tell_of_changes("as the snapshot", held->name, &kept);
    fail(news,
         "The last sandbox has ended: %s. Its variables, processes and files are not in the new one. %s", why,
         kept.message);
    forget_sandbox(held);
}

/* The pause keeps a background process from changing more after the look. A failure to compare counts as a
 * change, unless it says that there is no project. */
static bool has_changes(struct held_sandbox *held)
{
    struct session_end end;
    struct bytes files = {0};

    (void)!ask_warden(held, (struct session_request){.ask = ASK_PAUSE}, NULL, &end);
    return ask_warden(held, (struct session_request){ASK_DIFF, .number = DIFF_FILES}, &files, &end)
               ? files.length > 0 || end.exit_code != 0
               : end.status != SESSION_INVALID;
}

/* A sandbox whose changes cannot be saved is left paused, so that the user can still get at them. */
static void end_sandbox(struct held_sandbox *held, struct error *news)
{
    struct session_end end;

    if (has_changes(held)) {
        if (!ask_warden(held,
                        (struct session_request){ASK_SNAPSHOT, .tag = held->name, .number = SNAPSHOT_SALVAGE},
                        NULL, &end)) {
            if (end.status == SESSION_SANDBOX_GONE) {
                note_end(held, news);
                return;
            }
            log_error("no snapshot could be made: %s", end.error.message);
            tell_of_changes("until its wall time in the paused sandbox", held->name, news);
            forget_sandbox(held);
            return;
        }
        tell_of_changes("as the snapshot", held->name, news);
        if (*end.error.message) {
            log_warning("%s", end.error.message);
            fail(news, "%s Note: %s.", news->message, end.error.message);
        }
    }
    if (!ask_warden(held, (struct session_request){.ask = ASK_DESTROY}, NULL, &end))
        log_error("destroy the sandbox %s: %s", held->name, end.error.message);
    forget_sandbox(held);
}

/* Without a directory for artifacts, the sandbox has no /output of its own accord. */
static void make_output_directory(struct held_sandbox *held)
{
    static const char *const words[] = {OPERATION_MKDIR, OUTPUT_PLACE, OPTION_EXISTING};
    struct session_end end;

    if (!ask_warden(held,
                    (struct session_request){ASK_OPERATE, .args = STRINGS_OF(words), .user = DEFAULT_USER,
                                             .cwd = "/"},
                    NULL, &end))
        log_notice("the sandbox has no " OUTPUT_PLACE ": %s", end.error.message);
}

static bool start_sandbox(struct held_sandbox *held, struct error *err)
{
    const struct service_settings *settings = &held->launcher->settings;
    const struct base *base = &held->launcher->pools.items[0].base;
    struct arena *arena = &held->arena;
    struct session_record record;
    struct admission rules;
    uint32_t random = 0;
    bool refused = false;

    forget_sandbox(held);
    if (getrandom(&random, sizeof random, 0) != sizeof random)
        return fail_errno(err, "name the sandbox");

    const char *name = arena_format(arena, "mcp-%08x", random);
    const struct lasting_options options = {
        .once = {.lasting = true,
                 .rootfs = base->rootfs,
                 .image = base->image,
                 .workspace = settings->workspace,
                 .artifacts = settings->artifacts ? path_resolve(arena, settings->artifacts, name) : NULL,
                 .principal = caller_principal(arena, &(struct caller){.tenant = callers_uid()})},
        .settings.name = name,
        .keep_as = name,
        .chosen = &rules};
    if (!rules_for_profile(arena, held->launcher, NULL, &rules, err) ||
        !lasting_create(arena, &settings->runtime, &options, &record, &refused, err))
        return fail_within(err, "no sandbox could be started");
    held->id = record.id;
    held->name = name;
    held->number++;
    make_output_directory(held);
    return true;
}

static int connect_to_sandbox(const struct held_sandbox *held, struct error *err)
{
    struct api_answer answer = {.kind = ANSWER_DONE};
    const int warden = sandbox_open(held->launcher, held->id, &(struct caller){0}, RIGHTS_WORK, 0, &answer);

    *err = answer.error;
    if (answer.kind == ANSWER_NO_SANDBOX)
        err->code = ENOENT;
    return warden;
}

static int open_sandbox(struct held_sandbox *held, uint32_t number, struct mcp_answer *answer)
{
    struct error *err = &answer->error;

    if (number != 0)
        return held->id && number == held->number ? connect_to_sandbox(held, err)
                                                  : fail_fd(err, "the sandbox has ended");
    if (held->id) {
        const int warden = connect_to_sandbox(held, err);

        if (warden >= 0 || err->code != ENOENT)
            return warden;
        note_end(held, &answer->news);
    }
    return start_sandbox(held, err) ? connect_to_sandbox(held, err) : -1;
}

static _Noreturn void serve_session(const struct launcher *launcher, int channel)
{
    struct held_sandbox held = {.launcher = launcher};
    struct mcp_request request;
    struct error err;

    if (!leave_launcher(channel, -1, &err)) {
        log_error("%s", err.message);
        _exit(1);
    }
    while (unix_receive(channel, &request, sizeof request, NULL) == sizeof request) {
        struct mcp_answer answer = {0};
        OWNED_FD warden = request.kind == MCP_OPEN ? open_sandbox(&held, request.sandbox, &answer) : -1;

        if (request.kind == MCP_RESET && held.id)
            end_sandbox(&held, &answer.news);
        answer.sandbox = held.number;
        service_send(channel, &answer, sizeof answer, warden);
    }
    if (held.id)
        end_sandbox(&held, &err);
    _exit(0);
}

int session_worker_start(struct launcher *launcher, struct error *err)
{
    OWNED_FD workers = -1;
    OWNED_FD apis = -1;

    if (!unix_pair(SOCK_SEQPACKET, &workers, &apis, err))
        return -1;

    const pid_t pid = fork();
    if (pid == 0)
        serve_session(launcher, workers);
    if (pid < 0)
        return fail_fd_errno(err, "start the session's worker");
    LIST_PUSH(launcher->arena, launcher->children, pid);
    return fd_take(&apis);
}
