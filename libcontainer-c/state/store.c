#include "libcontainer-c/state/store.h"

#include "base/fd.h"
#include "base/log.h"
#include "base/path.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

#define STATE_FILE "state.json"
#define EARLIER_STATE_FILE "earlier-state.json"
#define SAVED_PLAN_FILE "terms.json"
#define SIGNALS_FILE "signals"
#define FAILED_TEARDOWN_FILE "teardown-failed"

/* No container's ID has this character. */
#define SET_ASIDE_PREFIX "@"

static const struct name phase_names[] = {
    {"creating", PHASE_CREATING},
    {"created", PHASE_CREATED},
    {"started", PHASE_STARTED},
    {"ended", PHASE_ENDED},
    {0},
};

const struct schema process_id_schema = {
    OBJECT_OF(struct process_id, MEMBER(struct process_id, "pid", pid, &schema_i64, REQUIRED),
              MEMBER(struct process_id, "startTime", start_time, &schema_u64, REQUIRED)),
};

static const struct schema sealed_schema = {
    OBJECT_OF(struct sealed_namespace,
              MEMBER(struct sealed_namespace, "path", path, &schema_string, REQUIRED),
              MEMBER(struct sealed_namespace, "inode", inode, &schema_u64, REQUIRED)),
};

static const struct schema supervisor_schema = {
    OBJECT_OF(struct supervisor_id,
              MEMBER(struct supervisor_id, "process", process, &process_id_schema, REQUIRED),
              MEMBER(struct supervisor_id, "namespace", namespace, &schema_u64, REQUIRED)),
};

static const struct schema scope_schema = {
    OBJECT_OF(struct scope, MEMBER(struct scope, "unit", unit, &schema_string, REQUIRED),
              MEMBER(struct scope, "ofUser", of_user, &schema_bool, OPTIONAL)),
};

static const struct schema sockets_schema = {
    OBJECT_OF(struct socket_rules, MEMBER(struct socket_rules, "shut", shut, &schema_bool, REQUIRED),
              MEMBER(struct socket_rules, "openMounts", open_mounts, LIST_OF(&schema_u64), OPTIONAL)),
};

#define SAVED(key, member, schema, presence) MEMBER(struct record, key, member, schema, presence)
static const struct schema record_schema = {
    OBJECT_OF(
        struct record, SAVED("version", version, &schema_u32, REQUIRED),
        SAVED("phase", phase, ENUM_OF(phase_names), REQUIRED),
        SAVED("bundle", bundle, &schema_string, REQUIRED),
        SAVED("created", created, &schema_string, REQUIRED), SAVED("boot", boot, &schema_string, OPTIONAL),
        SAVED("annotations", annotations, &schema_pairs, OPTIONAL),
        SAVED("hooks", hooks, &hooks_schema, OPTIONAL), SAVED("onEnd", on_end, &schema_string, OPTIONAL),
        SAVED("warden", warden, &process_id_schema, REQUIRED),
        SAVED("init", init, &process_id_schema, OPTIONAL),
        SAVED("runsOn", runs_on, ENUM_OF(backend_names), OPTIONAL),
        SAVED("ownerless", is_orphan, &schema_bool, OPTIONAL),
        SAVED("secretsFd", secrets_fd, &schema_u32, OPTIONAL),
        SAVED("networkTerms", network_policy, &schema_string, OPTIONAL),
        SAVED("keeper", supervisor, &supervisor_schema, OPTIONAL),
        SAVED("cgroup", allocation.cgroup, &cgroup_schema, OPTIONAL),
        SAVED("scope", allocation.scope, &scope_schema, OPTIONAL),
        SAVED("coveredMount", allocation.covered_mount, &schema_u64, OPTIONAL),
        SAVED("layer", allocation.layer, &schema_string, OPTIONAL),
        SAVED("sharesPids", shares_pids, &schema_bool, OPTIONAL),
        SAVED("sockets", sockets, &sockets_schema, OPTIONAL),
        SAVED("sealedNamespace", allocation.sealed, &sealed_schema, OPTIONAL),
        SAVED("provenance", provenance, &provenance_schema, REQUIRED),
        SAVED("outcome", outcome, POINTER_TO(&outcome_schema), OPTIONAL),
        SAVED("receiptWritten", receipt_written, &schema_bool, OPTIONAL),
        SAVED("neverStarted", never_started, &schema_bool, OPTIONAL)),
};

static const char *directory_path(const struct container *container)
{
    return path_resolve(container->arena, container->root, container->id);
}

static bool does_not_exist(struct error *err)
{
    fail(err, "container does not exist");
    err->code = ENOENT;
    return false;
}

static bool open_directory(struct container *container, struct error *err)
{
    container->directory = open(directory_path(container), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (container->directory >= 0)
        return true;
    return errno == ENOENT ? does_not_exist(err) : fail_errno(err, "open %s", directory_path(container));
}

bool store_claim(struct container *container, struct error *err)
{
    if (!container_id_check(container->id, err) || !directory_make(container->root, 0700, err))
        return false;

    const bool made = mkdir(directory_path(container), 0700) == 0;
    if (!made && errno != EEXIST)
        return fail_errno(err, "create %s", directory_path(container));
    if (made && !(open_directory(container, err) && store_lock(container, err)))
        return false;

    /* Between our mkdir and our lock, a `delete` and another `create` could both have run. */
    if (made && mknodat(container->directory, SIGNALS_FILE, S_IFREG | 0600, 0) == 0)
        return true;
    fd_close(&container->directory);
    return errno == EEXIST ? fail(err, "container with given ID already exists")
                           : fail_errno(err, "write to %s", directory_path(container));
}

static bool read_record(struct container *container, const char *file, struct error *err)
{
    const char *name = path_resolve(container->arena, directory_path(container), file);
    struct decoding decoding = {.arena = container->arena, .err = err};
    const struct json *root = NULL;
    struct bytes text;

    container->record = (struct record){0};
    if (!file_read(container->arena, container->directory, file, 8 * JSON_MAX_BYTES, &text, err))
        return err->code == ENOENT ? does_not_exist(err) : false;
    if (!json_parse(container->arena, name, text, JSON_STRICT, &root, err))
        return false;

    const struct json *version = json_member(root, "version");
    if (version && schema_decode(&schema_u32, version, &container->record.version, &decoding) &&
        container->record.version > STORE_VERSION) {
        json_fail(version, err, "a later release of runcage made this container");
        err->code = EPROTO;
        return false;
    }
    return schema_decode(&record_schema, root, &container->record, &decoding);
}

/* Pids, start times and inode numbers all begin again at each boot, and come out much the same. */
static void forget_earlier_boot(struct container *container)
{
    struct record *record = &container->record;
    const char *boot = record->boot ? boot_identify(container->arena) : NULL;

    container->of_earlier_boot = boot && !text_equal(boot, record->boot);
    if (!container->of_earlier_boot)
        return;
    record->warden = record->init = (struct process_id){0};
    record->supervisor = (struct supervisor_id){0};
    record->allocation = (struct allocation){.layer = record->allocation.layer};
}

bool store_reload(struct container *container, struct error *err)
{
    struct error earlier;

    if (!read_record(container, STATE_FILE, err) && (!container->salvages || err->code == EPROTO ||
                                                     !read_record(container, EARLIER_STATE_FILE, &earlier)))
        return false;
    forget_earlier_boot(container);
    return true;
}

bool store_open(struct container *container, struct error *err)
{
    return container_id_check(container->id, err) && open_directory(container, err) &&
           store_reload(container, err);
}

bool store_open_locked(struct container *container, struct error *err)
{
    return container_id_check(container->id, err) && open_directory(container, err) &&
           store_lock(container, err) && store_reload(container, err);
}

bool store_save_plan(const struct container *container, const struct plan *plan,
                     const struct profile *profile, struct error *err)
{
    OWNED_ARENA arena = {0};
    struct plan launched = *plan;

    launched.sandbox.config.uid_mappings = container->record.allocation.ids.uids;
    launched.sandbox.config.gid_mappings = container->record.allocation.ids.gids;

    const struct bytes text = saved_plan_encode(&arena, &launched, profile);
    return file_replace(container->directory, SAVED_PLAN_FILE, text.data, text.length, 0600, err) ||
           fail_within(err, "%s", directory_path(container));
}

bool store_read_plan(struct container *container, struct saved_plan *saved_plan, struct error *err)
{
    struct arena *arena = container->arena;
    const struct config *config = &saved_plan->plan.sandbox.config;
    struct bytes text;

    if (!file_read(arena, container->directory, SAVED_PLAN_FILE, 8 * JSON_MAX_BYTES, &text, err) ||
        !saved_plan_parse(arena, path_resolve(arena, directory_path(container), SAVED_PLAN_FILE), text,
                          saved_plan, err))
        return false;
    container->record.allocation.ids = (struct id_maps){config->uid_mappings, config->gid_mappings};
    return true;
}

/* The new record is written under the earlier one's name and the two files are swapped, which keeps the old
 * record as a fallback at no cost. A plain rename does for the first record, and where the file system cannot
 * swap. */
static bool replace_record(int directory, struct bytes text)
{
    (void)unlinkat(directory, EARLIER_STATE_FILE, 0);

    OWNED_FD draft = openat(directory, EARLIER_STATE_FILE, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return draft >= 0 && fd_write_all(draft, text.data, text.length) &&
           (renameat2(directory, EARLIER_STATE_FILE, directory, STATE_FILE, RENAME_EXCHANGE) == 0 ||
            renameat(directory, EARLIER_STATE_FILE, directory, STATE_FILE) == 0);
}

bool store_save(const struct container *container, struct error *err)
{
    OWNED_ARENA arena = {0};

    return replace_record(container->directory, schema_format(&arena, &record_schema, &container->record)) ||
           fail_errno(err, "%s: write " STATE_FILE, directory_path(container));
}

bool store_has_lost(const struct container *container)
{
    struct stat held;
    struct stat named;

    if (lstat(directory_path(container), &named) < 0)
        return errno == ENOENT;
    return fstat(container->directory, &held) == 0 && !same_file(&held, &named);
}

static bool remove_file(const struct container *container, const char *name, struct error *err)
{
    return unlinkat(container->directory, name, 0) == 0 || errno == ENOENT ||
           fail_errno(err, "remove %s/%s", directory_path(container), name);
}

/* The record goes last, so that whoever tries again still has it. */
bool store_remove(const struct container *container, struct error *err)
{
    string_list names = {0};

    if (store_has_lost(container))
        return true;
    (void)unlinkat(container->directory, NOTIFY_SOCKET_FILE, 0);
    (void)unlinkat(container->directory, NOTIFY_DIRECTORY, AT_REMOVEDIR);
    if (!directory_list(container->arena, container->directory, ".", LIST_ALL, &names, err))
        return false;
    FOR_EACH (name, names)
        if (!text_equal(*name, STATE_FILE) && !remove_file(container, *name, err))
            return false;
    return remove_file(container, STATE_FILE, err) &&
           (rmdir(directory_path(container)) == 0 || errno == ENOENT ||
            fail_errno(err, "remove %s", directory_path(container)));
}

bool store_set_aside(const struct container *container, struct error *err)
{
    const char *aside = arena_format(container->arena, "%s/" SET_ASIDE_PREFIX "%s", container->root,
                                     container->record.provenance.execution);

    return rename(directory_path(container), aside) == 0 ||
           fail_errno(err, "rename %s", directory_path(container));
}

bool store_open_set_aside(struct container *container, struct error *err)
{
    return open_directory(container, err) && store_lock(container, err) && store_reload(container, err);
}

void store_close(struct container *container)
{
    fd_close(&container->directory);
}

bool store_lock(const struct container *container, struct error *err)
{
    return fd_lock(container->directory, LOCK_EX) || fail_errno(err, "lock %s", directory_path(container));
}

bool store_try_lock(const struct container *container, struct error *err)
{
    return fd_lock(container->directory, LOCK_EX | LOCK_NB) ||
           fail_errno(err, "lock %s", directory_path(container));
}

int store_lock_namespaces(const char *root, struct error *err)
{
    if (!directory_make(root, 0700, err))
        return -1;

    OWNED_FD fd = open(root, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd >= 0 && fd_lock(fd, LOCK_EX))
        return fd_take(&fd);
    fail_errno(err, "lock %s", root);
    return -1;
}

void store_unlock(int fd)
{
    if (fd >= 0)
        (void)flock(fd, LOCK_UN);
}

static bool list_directories(struct arena *arena, const char *root, bool set_aside, string_list *names,
                             struct error *err)
{
    string_list all = {0};

    *names = (string_list){0};
    if (!directory_list(arena, AT_FDCWD, root, LIST_DIRECTORIES, &all, err))
        return err->code == ENOENT;
    FOR_EACH (name, all)
        if (text_starts_with(*name, SET_ASIDE_PREFIX) == set_aside)
            LIST_PUSH(arena, *names, *name);
    return true;
}

bool store_list(struct arena *arena, const char *root, string_list *ids, struct error *err)
{
    return list_directories(arena, root, false, ids, err);
}

bool store_list_set_aside(struct arena *arena, const char *root, string_list *names, struct error *err)
{
    return list_directories(arena, root, true, names, err);
}

/* A byte for each signal, at its own offset, so that concurrent calls need no lock. */
void store_note_signal(const struct container *container, int signal)
{
    OWNED_FD fd = openat(container->directory, SIGNALS_FILE, O_WRONLY | O_CLOEXEC);

    if (fd < 0 || pwrite(fd, "x", 1, signal) != 1)
        log_debug("could not note signal %d in %s", signal, directory_path(container));
}

uint64_t store_noted_signals(const struct container *container)
{
    OWNED_FD fd = openat(container->directory, SIGNALS_FILE, O_RDONLY | O_CLOEXEC);
    char marks[NSIG] = "";
    uint64_t signals = 0;

    if (fd >= 0 && read(fd, marks, sizeof marks) > 0)
        for (int signal = 1; signal < NSIG; signal++)
            signals |= (uint64_t)(marks[signal] != 0) << (signal - 1);
    return signals;
}

/* An attempt is noted by making the file longer than the signals' bytes need, which takes no room on the
 * disk. */
bool store_note_receipt_attempt(const struct container *container)
{
    OWNED_FD fd = openat(container->directory, SIGNALS_FILE, O_WRONLY | O_CLOEXEC);
    struct stat status;

    return fd < 0 || fstat(fd, &status) < 0 || status.st_size > NSIG || ftruncate(fd, NSIG + 1) < 0;
}

void store_note_failed_teardown(const struct container *container)
{
    if (mknodat(container->directory, FAILED_TEARDOWN_FILE, S_IFREG | 0600, 0) < 0 && errno != EEXIST)
        log_warning("could not tell gc to try %s again", directory_path(container));
}

bool store_noted_failed_teardown(const struct container *container)
{
    return faccessat(container->directory, FAILED_TEARDOWN_FILE, F_OK, 0) == 0;
}

struct state store_state(const struct container *container, enum status status)
{
    const struct record *record = &container->record;

    return (struct state){
        .id = container->id,
        .status = status,
        .pid = status == STATUS_STOPPED ? 0 : record->init.pid,
        .bundle = record->bundle,
        .rootfs = record->provenance.rootfs,
        .created = record->created,
        .annotations = record->annotations,
    };
}
