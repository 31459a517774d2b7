#include "libcontainer-c/store.h"

#include "base/fd.h"
#include "base/log.h"
#include "base/path.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/file.h>
#include <unistd.h>

#define STATE_FILE "state.json"
#define TERMS_FILE "terms.json"
#define SIGNALS_FILE "signals"

static const struct name phase_names[] = {
    {"creating", PHASE_CREATING},
    {"created", PHASE_CREATED},
    {"started", PHASE_STARTED},
    {"ended", PHASE_ENDED},
    {0},
};

static const struct shape process_id_shape = {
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
              SAVED("receiptWritten", receipt_written, &shape_bool, OPTIONAL)),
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

bool store_reload(struct container *container, struct error *err)
{
    const char *name = path_resolve(container->arena, folder_path(container), STATE_FILE);
    struct decoding decoding = {.arena = container->arena, .err = err};
    const struct json *root = NULL;
    struct bytes text;

    container->record = (struct record){0};
    if (!file_read(container->arena, container->folder, STATE_FILE, 8 * JSON_MOST_BYTES, &text, err))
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

bool store_save(const struct container *container, struct error *err)
{
    OWNED_ARENA arena = {0};
    struct json_writer *writer = json_begin(&arena, JSON_ONE_LINE);

    shape_encode(&record_shape, &container->record, NULL, writer);

    const struct bytes text = json_end(writer);
    return file_replace(container->folder, STATE_FILE, text.data, text.length, 0600, err) ||
           fail_within(err, "%s", folder_path(container));
}

bool store_remove(const struct container *container, struct error *err)
{
    string_list names = {0};
    struct stat status;

    /* If another `delete` was first, the name may be a new container's by now. */
    if (fstat(container->folder, &status) == 0 && status.st_nlink == 0)
        return true;
    (void)unlinkat(container->folder, NOTIFY_SOCKET_FILE, 0);
    (void)unlinkat(container->folder, NOTIFY_FOLDER, AT_REMOVEDIR);
    if (!folder_list(container->arena, container->folder, ".", LIST_ALL, &names, err))
        return false;
    FOR_EACH (name, names)
        (void)unlinkat(container->folder, *name, 0);
    return rmdir(folder_path(container)) == 0 || errno == ENOENT ||
           fail_errno(err, "remove %s", folder_path(container));
}

void store_close(struct container *container)
{
    fd_close(&container->folder);
}

bool store_lock(const struct container *container, struct error *err)
{
    return fd_lock(container->folder, LOCK_EX) || fail_errno(err, "lock %s", folder_path(container));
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

bool store_list(struct arena *arena, const char *root, string_list *ids, struct error *err)
{
    *ids = (string_list){0};
    return folder_list(arena, AT_FDCWD, root, LIST_FOLDERS, ids, err) || err->code == ENOENT;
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

/* The byte after those of the signals. */
bool store_note_receipt_attempt(const struct container *container)
{
    OWNED_FD fd = openat(container->folder, SIGNALS_FILE, O_RDONLY | O_CLOEXEC);
    char mark = 0;
    const bool before = pread(fd, &mark, 1, NSIG) == 1 && mark;

    store_note_signal(container, NSIG);
    return before;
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
