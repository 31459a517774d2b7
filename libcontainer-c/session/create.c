/* The warden of a lasting sandbox, from its fork to its exit. */
#include "libcontainer-c/session/lasting.h"

#include "base/fd.h"
#include "base/log.h"
#include "base/text.h"
#include "base/unix_message.h"
#include "libcontainer-c/session/succession.h"
#include "libcontainer-c/storage/own_layer.h"

#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MAX_NAME_LENGTH = 63, MAX_SETTINGS_BYTES = 256 << 10, OFFSET_DIGITS = 15 };

/* What the warden tells its creator. On success the record comes with it, as a file in memory. */
struct creation_result {
    bool refused;
    struct error error;
};

static bool choose_id(char id[SESSION_ID_LENGTH + 1], struct error *err)
{
    uint32_t random[SESSION_ID_LENGTH];

    if (getrandom(random, sizeof random, 0) != (ssize_t)sizeof random)
        return fail_errno(err, "make the sandbox's ID");
    for (size_t i = 0; i < SESSION_ID_LENGTH; i++)
        id[i] = SESSION_ID_ALPHABET[random[i] % strlen(SESSION_ID_ALPHABET)];
    id[SESSION_ID_LENGTH] = '\0';
    return true;
}

static bool check_settings(const struct session_settings *settings, struct error *err)
{
    OWNED_ARENA arena = {0};
    const char *name = settings->name;

    if (name && (!container_id_check(name, err) || *name == '-' || strlen(name) > MAX_NAME_LENGTH))
        return fail(err,
                    "a sandbox's name is up to %d letters, digits, \"_\", \"+\", \"-\" and \".\", and does "
                    "not start with \"-\"",
                    MAX_NAME_LENGTH);
    if (name && lasting_is_id(name))
        return fail(err, "the name \"%s\" could be taken for an ID: make it longer or shorter", name);
    return schema_format(&arena, &session_settings_schema, settings).length <= MAX_SETTINGS_BYTES ||
           fail(err, "the sandbox's metadata is larger than 256KiB");
}

/* A name is held as a lock on one byte of the store's root directory, so it is free again however the warden
 * ends. A directory takes only shared locks, which is why the test and the taking need a lock of their own.
 */
static bool claim_name(const char *root, const char *name, int *claim, struct error *err)
{
    if (!name)
        return true;

    struct digest hash = digest_of(name, strlen(name));
    hash.hex[OFFSET_DIGITS] = '\0';

    const off_t offset = strtoll(hash.hex, NULL, 16);
    struct flock taken = {.l_type = F_WRLCK, .l_start = offset, .l_len = 1};
    struct flock ours = {.l_type = F_RDLCK, .l_start = offset, .l_len = 1};
    OWNED_FD directory = store_lock_namespaces(root, err);
    if (directory < 0)
        return false;
    if (fcntl(directory, F_OFD_GETLK, &taken) < 0 || fcntl(directory, F_OFD_SETLK, &ours) < 0)
        return fail_errno(err, "claim the name \"%s\"", name);
    if (taken.l_type != F_UNLCK) {
        fail(err, "a sandbox with the name \"%s\" exists already", name);
        err->code = EEXIST;
        return false;
    }
    store_unlock(directory);
    *claim = fd_take(&directory);
    return true;
}

/* Stderr is kept until the sandbox runs, for the warnings of its admission. */
static bool leave_creator(int results, struct error *err)
{
    const int kept[] = {results, log_descriptor()};

    fd_limit_raise();
    return (setsid() >= 0 || fail_errno(err, "setsid")) && fd_close_all_but(kept, COUNT_OF(kept), err) &&
           fd_point_at_null(STDIN_FILENO, err) && fd_point_at_null(STDOUT_FILENO, err);
}

static bool tell_of_success(const struct server *server, int results, struct error *err)
{
    OWNED_ARENA arena = {0};
    OWNED_FD record =
        file_in_memory("record", schema_format(&arena, &session_record_schema, &server->record), err);

    log_leave_stderr();
    return record >= 0 && fd_point_at_null(STDERR_FILENO, err) &&
           (chdir("/") == 0 || fail_errno(err, "chdir")) &&
           (unix_send(results, &(struct creation_result){0}, sizeof(struct creation_result), record) ||
            fail_errno(err, "answer the sandbox's creator"));
}

/* `predecessor` is the connection to the warden of a sandbox that has ended to be rewound, or -1. */
static _Noreturn void tell_of_failure(struct process *init, int predecessor, int results,
                                      const struct error *err)
{
    struct creation_result result = {init->sandbox->admission.verdict.refusal.reason != NULL, *err};

    process_abandon(init);
    if (predecessor >= 0)
        succession_give_up(predecessor, init->sandbox->container.id, &result.error);
    (void)send(results, &result, sizeof result, MSG_NOSIGNAL);
    _exit(1);
}

/* A paused sandbox costs only memory, so its wall time is no reason to take its files too. */
static void keep_files_if_due(const struct server *server, const char *keep_as)
{
    const bool parks = server->record.paused && server->warden->stopped_by == LIMIT_WALL_TIME;
    struct error err, unrecorded;

    if (server->successor >= 0 ||
        (keep_as ? server_rescue(server, keep_as, &err) : !parks || server_park(server, &err)))
        return;
    if (!audit_teardown(server->init->provenance, err.message, &unrecorded))
        log_error("sandbox %s: %s", server->record.id, err.message);
}

/* The name is free and the sandbox is gone before any client hears of the end. */
static _Noreturn void serve_and_destroy(struct server *server, const char *keep_as, int *name_claim)
{
    struct process *init = server->init;
    struct error err;

    /* It may wait for hours, beside hundreds of others. */
    malloc_trim(0);
    server_run(server);
    process_wait(init);
    keep_files_if_due(server, keep_as);

    /* The claim on the layer lasts until this process exits. */
    if (server->successor >= 0) {
        init->sandbox->container.record.allocation.layer = NULL;
        (void)fd_take(&init->sandbox->layer_claim);
    }

    const bool clean = sandbox_settle_receipt(init->sandbox, &err) && sandbox_destroy(init->sandbox, &err);
    if (!clean)
        log_error("sandbox %s: %s", server->record.id, err.message);
    fd_close(name_claim);
    server_close(server, clean ? NULL : &err);
    if (server->successor >= 0) {
        succession_await(server);
        if (!own_layer_remove(init->launch.own_layer, &err))
            log_error("sandbox %s: %s", server->record.id, err.message);
    }
    _exit(!clean);
}

static string_list absolute_paths(struct arena *arena, string_list paths)
{
    string_list absolute = {0};

    FOR_EACH (path, paths)
        LIST_PUSH(arena, absolute, runtime_absolute(arena, *path));
    return absolute;
}

static struct sandbox_recipe write_recipe(struct arena *arena, const struct runtime *runtime,
                                          const struct lasting_options *asked)
{
    struct sandbox_recipe recipe = {.version = RECIPE_VERSION,
                                    .policy =
                                        runtime->policy ? runtime_absolute(arena, runtime->policy) : NULL,
                                    .systemd_cgroup = runtime->systemd_cgroup,
                                    .once = asked->once,
                                    .allow_out = asked->allow_out,
                                    .deny_out = asked->deny_out};

    recipe.once.inputs = absolute_paths(arena, asked->once.inputs);
    recipe.once.mounts = absolute_paths(arena, asked->once.mounts);
    recipe.once.artifacts = asked->once.artifacts ? runtime_absolute(arena, asked->once.artifacts) : NULL;
    return recipe;
}

static _Noreturn void warden_main(const struct runtime *runtime, const struct lasting_options *asked,
                                  const char *id, int results)
{
    static const int no_stdio[] = {STDIN_FILENO, STDOUT_FILENO, STDOUT_FILENO};
    const char *tenant = asked->settings.tenant;
    struct arena arena = {0};
    struct once_options once = asked->once;
    const struct create_options options = {.id = id,
                                           .reuses_id = asked->descent >= DESCENT_RESUMPTION,
                                           .once = &once,
                                           .chosen = asked->chosen,
                                           .io.stdio = no_stdio};
    struct sandbox sandbox;
    struct process init;
    struct server server;
    struct error err;
    const bool rewinds = asked->descent == DESCENT_REWIND;
    int name_claim = -1, predecessor = -1;

    sandbox_begin(&sandbox, &init, &arena, runtime, id);
    once.lasting = true;
    once.terminal = false;
    once.principal = tenant ? lasting_principal(&arena, tenant) : once.principal;
    sandbox.container.record.provenance.principal_verified = tenant != NULL;
    sandbox.container.record.provenance.lasting = true;

    /* A rewind ends the old sandbox only when nothing speaks against the new one. */
    if (!leave_creator(results, &err) || (rewinds && !sandbox_admit(&init, &options, &err)) ||
        (rewinds && (predecessor = succession_begin(runtime, id, &err)) < 0) ||
        !claim_name(sandbox.container.root, asked->settings.name, &name_claim, &err) ||
        (!rewinds && !sandbox_admit(&init, &options, &err)))
        tell_of_failure(&init, predecessor, results, &err);
    if (once.rootfs)
        init.provenance->image = asked->settings.template;
    if (!server_open(&server, &init, &err) || !process_launch(&init, &err) || !process_start(&init, &err) ||
        !server_connect(&server, &err) || !server_listen(&server, &asked->settings, &err) ||
        (rewinds && !succession_restore(&server, asked->ancestor, &err)))
        tell_of_failure(&init, predecessor, results, &err);

    /* From here on a rewind stands, even if nobody is left to hear of it. */
    const struct sandbox_recipe recipe = write_recipe(&arena, runtime, asked);
    server.recipe = &recipe;
    succession_confirm(predecessor);
    fd_close(&predecessor);
    if (!tell_of_success(&server, results, &err) && !rewinds)
        tell_of_failure(&init, -1, results, &err);
    fd_close(&results);
    serve_and_destroy(&server, asked->keep_as, &name_claim);
}

static bool hear_of_creation(struct arena *arena, int results, struct session_record *record, bool *refused,
                             struct error *err)
{
    struct creation_result result;
    struct bytes text;
    OWNED_FD file = -1;

    if (unix_receive(results, &result, sizeof result, &file) != (ssize_t)sizeof result)
        return fail(err, "the sandbox's warden died");
    *refused = result.refused;
    *err = result.error;
    return file >= 0 && file_read_fd(arena, file, SESSION_FILE, JSON_MAX_BYTES, &text, err) &&
           schema_parse(arena, SESSION_FILE, text, &session_record_schema, record, err);
}

bool lasting_create(struct arena *arena, const struct runtime *runtime, const struct lasting_options *options,
                    struct session_record *record, bool *refused, struct error *err)
{
    char id[SESSION_ID_LENGTH + 1];
    OWNED_FD ours = -1;
    OWNED_FD theirs = -1;

    *refused = false;
    if (!check_settings(&options->settings, err) || !choose_id(id, err) ||
        !unix_pair(SOCK_SEQPACKET, &ours, &theirs, err))
        return false;

    if (options->descent == DESCENT_RESUMPTION || options->descent == DESCENT_REWIND)
        text_format(id, sizeof id, "%s", options->ancestor->record.id);

    /* The process in between exits at once, so that the warden is not the caller's child. */
    const pid_t parent = fork();
    if (parent < 0)
        return fail_errno(err, "fork");
    if (parent == 0 && fork() == 0)
        warden_main(runtime, options, id, theirs);
    if (parent == 0)
        _exit(0);
    fd_close(&theirs);
    (void)TEMP_FAILURE_RETRY(waitpid(parent, NULL, 0));
    return hear_of_creation(arena, ours, record, refused, err);
}
