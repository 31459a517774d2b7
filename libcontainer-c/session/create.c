/* The warden of a lasting sandbox, from its fork to its exit. */
#include "libcontainer-c/session/lasting.h"

#include "base/fd.h"
#include "base/log.h"
#include "base/text.h"
#include "base/unix_message.h"
#include "libcontainer-c/session/server/server.h"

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

static _Noreturn void tell_of_failure(struct process *init, int results, const struct error *err)
{
    const struct creation_result result = {init->sandbox->admission.verdict.refusal.reason != NULL, *err};

    process_abandon(init);
    (void)send(results, &result, sizeof result, MSG_NOSIGNAL);
    _exit(1);
}

/* The name is free and the sandbox is gone before any client hears of the end. */
static _Noreturn void serve_and_destroy(struct server *server, int *name_claim)
{
    struct process *init = server->init;
    struct error err;

    /* It may wait for hours, beside hundreds of others. */
    malloc_trim(0);
    server_run(server);
    process_wait(init);

    const bool clean = sandbox_settle_receipt(init->sandbox, &err) && sandbox_destroy(init->sandbox, &err);
    if (!clean)
        log_error("sandbox %s: %s", server->record.id, err.message);
    fd_close(name_claim);
    server_close(server, clean ? NULL : &err);
    _exit(!clean);
}

static _Noreturn void warden_main(const struct runtime *runtime, const struct lasting_options *asked,
                                  const char *id, int results)
{
    static const int no_stdio[] = {STDIN_FILENO, STDOUT_FILENO, STDOUT_FILENO};
    const char *tenant = asked->settings.tenant;
    struct arena arena = {0};
    struct once_options once = asked->once;
    const struct create_options options = {
        .id = id, .once = &once, .chosen = asked->chosen, .io.stdio = no_stdio};
    struct sandbox sandbox;
    struct process init;
    struct server server;
    struct error err;
    int name_claim = -1;

    sandbox_begin(&sandbox, &init, &arena, runtime, id);
    once.lasting = true;
    once.terminal = false;
    once.principal = tenant ? lasting_principal(&arena, tenant) : once.principal;
    sandbox.container.record.provenance.principal_verified = tenant != NULL;
    sandbox.container.record.provenance.lasting = true;
    if (!leave_creator(results, &err) ||
        !claim_name(sandbox.container.root, asked->settings.name, &name_claim, &err) ||
        !sandbox_admit(&init, &options, &err))
        tell_of_failure(&init, results, &err);
    if (once.rootfs)
        init.provenance->image = asked->settings.template;
    if (!server_open(&server, &init, &err) || !process_launch(&init, &err) || !process_start(&init, &err) ||
        !server_connect(&server, &err) || !server_listen(&server, &asked->settings, &err) ||
        !tell_of_success(&server, results, &err))
        tell_of_failure(&init, results, &err);
    fd_close(&results);
    serve_and_destroy(&server, &name_claim);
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
