#include "libcontainer-c/store.h"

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
#define TERMS_FILE "terms.json"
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

const struct shape process_id_shape = {
    OBJECT_OF(struct process_id, MEMBER(struct process_id, "pid", pid, &shape_i64, REQUIRED),
              MEMBER(struct process_id, "startTime", start_time, &shape_u64, REQUIRED)),
};

static const struct shape sealed_shape = {
    OBJECT_OF(struct sealed_namespace, MEMBER(struct sealed_namespace, "path", path, &shape_string, REQUIRED),
              MEMBER(struct sealed_namespace, "inode", inode, &shape_u64, REQUIRED)),
};

static const struct shape keeper_shape = {
    OBJECT_OF(struct keeper_id, MEMBER(struct keeper_id, "process", process, &process_id_shape, REQUIRED),
              MEMBER(struct keeper_id, "namespace", namespace, &shape_u64, REQUIRED)),
};

static const struct shape scope_shape = {
    OBJECT_OF(struct scope, MEMBER(struct scope, "unit", unit, &shape_string, REQUIRED),
              MEMBER(struct scope, "ofUser", of_user, &shape_bool, OPTIONAL)),
};

static const struct shape sockets_shape = {
    OBJECT_OF(struct socket_rules, MEMBER(struct socket_rules, "shut", shut, &shape_bool, REQUIRED),
              MEMBER(struct socket_rules, "openMounts", open_mounts, LIST_OF(&shape_u64), OPTIONAL)),
};

#define SAVED(key, member, shape, presence) MEMBER(struct record, key, member, shape, presence)
static const struct shape record_shape = {
    OBJECT_OF(struct record, SAVED("version", version, &shape_u32, REQUIRED),
              SAVED("phase", phase, ENUM_OF(phase_names), REQUIRED),
              SAVED("bundle", bundle, &shape_string, REQUIRED),
              SAVED("created", created, &shape_string, REQUIRED),
              SAVED("boot", boot, &shape_string, OPTIONAL),
              SAVED("annotations", annotations, &shape_pairs, OPTIONAL),
              SAVED("hooks", hooks, &hooks_shape, OPTIONAL), SAVED("onEnd", on_end, &shape_string, OPTIONAL),
              SAVED("warden", warden, &process_id_shape, REQUIRED),
              SAVED("init", init, &process_id_shape, OPTIONAL),
              SAVED("runsOn", runs_on, ENUM_OF(backend_names), OPTIONAL),
              SAVED("ownerless", ownerless, &shape_bool, OPTIONAL),
              SAVED("secretsFd", secrets_fd, &shape_u32, OPTIONAL),
              SAVED("networkTerms", network_terms, &shape_string, OPTIONAL),
              SAVED("keeper", keeper, &keeper_shape, OPTIONAL),
              SAVED("cgroup", cgroup, &cgroup_shape, OPTIONAL), SAVED("scope", scope, &scope_shape, OPTIONAL),
              SAVED("coveredMount", covered_mount, &shape_u64, OPTIONAL),
              SAVED("sharesPids", shares_pids, &shape_bool, OPTIONAL),
              SAVED("sockets", sockets, &sockets_shape, OPTIONAL),
              SAVED("sealedNamespace", sealed, &sealed_shape, OPTIONAL),
              SAVED("provenance", provenance, &provenance_shape, REQUIRED),
              SAVED("outcome", outcome, POINTER_TO(&outcome_shape), OPTIONAL),
              SAVED("receiptWritten", receipt_written, &shape_bool, OPTIONAL),
              SAVED("neverStarted", never_started, &shape_bool, OPTIONAL)),
};

static const char *folder_path(const struct container *container)
{
    return path_resolve(container->arena, container->root, container->id);
}

static bool does_not_exist(struct error *err)
{
    fail(err, "container does not exist");
    err->code = ENOENT;
    return false;
}

static bool open_folder(struct container *container, struct error *err)
{
    container->folder = open(folder_path(container), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (container->folder >= 0)
        return true;
    return errno == ENOENT ? does_not_exist(err) : fail_errno(err, "open %s", folder_path(container));
}

bool store_claim(struct container *container, struct error *err)
{
    if (!container_id_check(container->id, err) || !folder_make(container->root, 0700, err))
        return false;

    const bool made = mkdir(folder_path(container), 0700) == 0;
    if (!made && errno != EEXIST)
        return fail_errno(err, "create %s", folder_path(container));
    if (made && !(open_folder(container, err) && store_lock(container, err)))
        return false;

    /* Between our mkdir and our lock, a `delete` and another `create` could both have run. */
    if (made && mknodat(container->folder, SIGNALS_FILE, S_IFREG | 0600, 0) == 0)
        return true;
    fd_close(&container->folder);
    return errno == EEXIST ? fail(err, "container with given ID already exists")
                           : fail_errno(err, "write to %s", folder_path(container));
}

static bool read_record(struct container *container, const char *file, struct error *err)
{
    const char *name = path_resolve(container->arena, folder_path(container), file);
    struct decoding decoding = {.arena = container->arena, .err = err};
    const struct json *root = NULL;
    struct bytes text;

    container->record = (struct record){0};
    if (!file_read(container->arena, container->folder, file, 8 * JSON_MOST_BYTES, &text, err))
        return err->code == ENOENT ? does_not_exist(err) : false;
    if (!json_parse(container->arena, name, text, JSON_STRICT, &root, err))
        return false;

    const struct json *version = json_member(root, "version");
    if (version && shape_decode(&shape_u32, version, &container->record.version, &decoding) &&
        container->record.version > STORE_VERSION) {
        json_fail(version, err, "a later release of runcage made this container");
        err->code = EPROTO;
        return false;
    }
    return shape_decode(&record_shape, root, &container->record, &decoding);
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
    record->keeper = (struct keeper_id){0};
    record->cgroup = (struct cgroup){0};
    record->scope = (struct scope){0};
    record->sealed = (struct sealed_namespace){0};
    record->covered_mount = 0;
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
    return container_id_check(container->id, err) && open_folder(container, err) &&
           store_reload(container, err);
}

bool store_open_locked(struct container *container, struct error *err)
{
    return container_id_check(container->id, err) && open_folder(container, err) &&
           store_lock(container, err) && store_reload(container, err);
}

bool store_save_terms(const struct container *container, const struct plan *plan,
                      const struct profile *profile, struct error *err)
{
    OWNED_ARENA arena = {0};
    const struct bytes text = terms_encode(&arena, plan, profile);

    return file_replace(container->folder, TERMS_FILE, text.data, text.length, 0600, err) ||
           fail_within(err, "%s", folder_path(container));
}

bool store_read_terms(const struct container *container, struct terms *terms, struct error *err)
{
    struct bytes text;

    return file_read(container->arena, container->folder, TERMS_FILE, 8 * JSON_MOST_BYTES, &text, err) &&
           terms_parse(container->arena, path_resolve(container->arena, folder_path(container), TERMS_FILE),
                       text, terms, err);
}

/* The draft changes places with the record, which so stays as the earlier one at no cost. The first has
 * nothing to change places with, and not every file system can. */
static bool replace_record(int folder, struct bytes text)
{
    (void)unlinkat(folder, EARLIER_STATE_FILE, 0);

    OWNED_FD draft = openat(folder, EARLIER_STATE_FILE, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return draft >= 0 && fd_write_all(draft, text.data, text.length) &&
           (renameat2(folder, EARLIER_STATE_FILE, folder, STATE_FILE, RENAME_EXCHANGE) == 0 ||
            renameat(folder, EARLIER_STATE_FILE, folder, STATE_FILE) == 0);
}

bool store_save(const struct container *container, struct error *err)
{
    OWNED_ARENA arena = {0};
    struct json_writer *writer = json_begin(&arena, JSON_ONE_LINE);

    shape_encode(&record_shape, &container->record, NULL, writer);
    return replace_record(container->folder, json_end(writer)) ||
           fail_errno(err, "%s: write " STATE_FILE, folder_path(container));
}

bool store_has_lost(const struct container *container)
{
    struct stat held;
    struct stat named;

    if (lstat(folder_path(container), &named) < 0)
        return errno == ENOENT;
    return fstat(container->folder, &held) == 0 && !same_file(&held, &named);
}

static bool remove_file(const struct container *container, const char *name, struct error *err)
{
    return unlinkat(container->folder, name, 0) == 0 || errno == ENOENT ||
           fail_errno(err, "remove %s/%s", folder_path(container), name);
}

/* The record goes last, so that whoever tries again still has it. */
bool store_remove(const struct container *container, struct error *err)
{
    string_list names = {0};

    if (store_has_lost(container))
        return true;
    (void)unlinkat(container->folder, NOTIFY_SOCKET_FILE, 0);
    (void)unlinkat(container->folder, NOTIFY_FOLDER, AT_REMOVEDIR);
    if (!folder_list(container->arena, container->folder, ".", LIST_ALL, &names, err))
        return false;
    FOR_EACH (name, names)
        if (!text_equal(*name, STATE_FILE) && !remove_file(container, *name, err))
            return false;
    return remove_file(container, STATE_FILE, err) &&
           (rmdir(folder_path(container)) == 0 || errno == ENOENT ||
            fail_errno(err, "remove %s", folder_path(container)));
}

bool store_set_aside(const struct container *container, struct error *err)
{
    const char *aside = arena_format(container->arena, "%s/" SET_ASIDE_PREFIX "%s", container->root,
                                     container->record.provenance.execution);

    return rename(folder_path(container), aside) == 0 || fail_errno(err, "rename %s", folder_path(container));
}

bool store_open_set_aside(struct container *container, struct error *err)
{
    return open_folder(container, err) && store_lock(container, err) && store_reload(container, err);
}

void store_close(struct container *container)
{
    fd_close(&container->folder);
}

bool store_lock(const struct container *container, struct error *err)
{
    return fd_lock(container->folder, LOCK_EX) || fail_errno(err, "lock %s", folder_path(container));
}

bool store_try_lock(const struct container *container, struct error *err)
{
    return fd_lock(container->folder, LOCK_EX | LOCK_NB) ||
           fail_errno(err, "lock %s", folder_path(container));
}

int store_lock_namespaces(const char *root, struct error *err)
{
    if (!folder_make(root, 0700, err))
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

static bool list_folders(struct arena *arena, const char *root, bool set_aside, string_list *names,
                         struct error *err)
{
    string_list all = {0};

    *names = (string_list){0};
    if (!folder_list(arena, AT_FDCWD, root, LIST_FOLDERS, &all, err))
        return err->code == ENOENT;
    FOR_EACH (name, all)
        if (text_starts_with(*name, SET_ASIDE_PREFIX) == set_aside)
            LIST_PUSH(arena, *names, *name);
    return true;
}

bool store_list(struct arena *arena, const char *root, string_list *ids, struct error *err)
{
    return list_folders(arena, root, false, ids, err);
}

bool store_list_set_aside(struct arena *arena, const char *root, string_list *names, struct error *err)
{
    return list_folders(arena, root, true, names, err);
}

/* A byte for each signal, at its own offset, so that concurrent calls need no lock. */
void store_note_signal(const struct container *container, int signal)
{
    OWNED_FD fd = openat(container->folder, SIGNALS_FILE, O_WRONLY | O_CLOEXEC);

    if (fd < 0 || pwrite(fd, "x", 1, signal) != 1)
        log_debug("could not note signal %d in %s", signal, folder_path(container));
}

uint64_t store_noted_signals(const struct container *container)
{
    OWNED_FD fd = openat(container->folder, SIGNALS_FILE, O_RDONLY | O_CLOEXEC);
    char marks[NSIG] = "";
    uint64_t signals = 0;

    if (fd >= 0 && read(fd, marks, sizeof marks) > 0)
        for (int signal = 1; signal < NSIG; signal++)
            signals |= (uint64_t)(marks[signal] != 0) << (signal - 1);
    return signals;
}

/* The note is that the file reaches past the bytes of the signals. */
bool store_note_receipt_attempt(const struct container *container)
{
    OWNED_FD fd = openat(container->folder, SIGNALS_FILE, O_WRONLY | O_CLOEXEC);
    struct stat status;

    return fd < 0 || fstat(fd, &status) < 0 || status.st_size > NSIG || ftruncate(fd, NSIG + 1) < 0;
}

void store_note_failed_teardown(const struct container *container)
{
    if (mknodat(container->folder, FAILED_TEARDOWN_FILE, S_IFREG | 0600, 0) < 0 && errno != EEXIST)
        log_warning("could not tell gc to try %s again", folder_path(container));
}

bool store_noted_failed_teardown(const struct container *container)
{
    return faccessat(container->folder, FAILED_TEARDOWN_FILE, F_OK, 0) == 0;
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
