/* The state store: a directory per container under the runtime's root, holding state.json and terms.json.
 * A resource is written down here before it is made, so that `delete` can always find it. */
#pragma once

#include "libcontainer-c/audit/records.h"
#include "libcontainer-c/isolation/launch.h"
#include "libcontainer-c/linux/process.h"
#include "libcontainer-c/linux/systemd.h"
#include "spec/saved_plan.h"
#include "spec/state.h"

enum { STORE_VERSION = 1 };

#define START_SOCKET "start.sock"
#define SUPERVISOR_SOCKET "keeper.sock"
#define NOTIFY_DIRECTORY "notify"
#define NOTIFY_SOCKET_FILE NOTIFY_DIRECTORY "/notify.sock"

enum phase { PHASE_CREATING, PHASE_CREATED, PHASE_STARTED, PHASE_ENDED };

/* A network namespace that was there before the container, and will be there after it. */
struct sealed_namespace {
    const char *path;
    uint64_t inode;
};

/* The supervisor of the container's network namespace, if that has a gateway. */
struct supervisor_id {
    struct process_id process;
    uint64_t namespace; /* the inode of the network namespace */
};

/* What the launch chose on the host, as against what admission decided. Each part is written down before it
 * is made, so that `delete` finds it however far the launch got. */
struct allocation {
    struct id_maps ids; /* saved in terms.json. The claim on a range is a lock, which goes with the warden. */
    struct cgroup cgroup;
    struct scope scope;
    struct sealed_namespace sealed;
    uint64_t covered_mount; /* without a mount namespace: the mount that the rootfs was in */
    const char *layer;      /* a lasting sandbox's own layer; otherwise NULL */
};

/* The content of state.json. While the warden lives, it alone writes this. */
struct record {
    uint32_t version;
    enum phase phase;
    const char *bundle;
    const char *created;
    const char *boot; /* see boot_identify */
    pair_list annotations;
    struct hooks hooks;
    const char *on_end; /* may be NULL */
    bool is_orphan;     /* no engine is going to delete it, so `gc` does once its warden is dead */
    struct process_id warden, init;
    enum backend runs_on; /* see plan_runs_on */

    /* The number of the warden's descriptor that holds the granted secrets, which an exec reads through
     * /proc; 0 for none. */
    uint32_t secrets_fd;

    const char *network_policy; /* see profile_network_policy */
    struct supervisor_id supervisor;
    struct allocation allocation;

    /* The container has no pid namespace of its own, so init's death does not take the other processes with
     * it. */
    bool shares_pids;

    struct socket_rules sockets;
    struct provenance provenance;
    struct outcome *outcome; /* how the container ended; NULL until then */
    bool receipt_written;

    /* The container ended unstarted, so `delete` does not fail if its receipt finds no room in the log. */
    bool never_started;
};

struct container {
    struct arena *arena;
    const char *root;
    const char *id;
    int directory;
    struct record record;
    bool salvages;        /* if the record cannot be read, use the one that was saved before it */
    bool of_earlier_boot; /* the host has restarted, so the record names no process, cgroup, namespace or
                             mount any more */
};

extern const struct schema process_id_schema;

#define OWNED_CONTAINER CLEANUP(store_close) struct container
#define CONTAINER(in_arena, at_root, with_id) \
    ((struct container){.arena = (in_arena), .root = (at_root), .id = (with_id), .directory = -1})

/* Makes the container's directory and locks it. Fails if the ID is taken. */
MUST_CHECK bool store_claim(struct container *container, struct error *err);

/* The error's code is ENOENT if there is no such container. A directory whose state cannot be read is
 * left open, so that it can still be removed. */
MUST_CHECK bool store_open(struct container *container, struct error *err);
MUST_CHECK bool store_open_locked(struct container *container, struct error *err);
MUST_CHECK bool store_reload(struct container *container, struct error *err);
MUST_CHECK bool store_save(const struct container *container, struct error *err);
MUST_CHECK bool store_remove(const struct container *container, struct error *err);
void store_close(struct container *container);

/* Whether another `delete` has removed the container already. The ID may then be a new container's. */
bool store_has_lost(const struct container *container);

/* Frees the ID of a container of which only records for the audit log are left. */
MUST_CHECK bool store_set_aside(const struct container *container, struct error *err);
MUST_CHECK bool store_list_set_aside(struct arena *arena, const char *root, string_list *names,
                                     struct error *err);

/* Opens and locks a container that was set aside. Its ID must be a name from store_list_set_aside. */
MUST_CHECK bool store_open_set_aside(struct container *container, struct error *err);

/* The ID maps of the record's allocation are saved and read with the plan. */
MUST_CHECK bool store_save_plan(const struct container *container, const struct plan *plan,
                                const struct profile *profile, struct error *err);
MUST_CHECK bool store_read_plan(struct container *container, struct saved_plan *saved_plan,
                                struct error *err);

/* Held while a container is being made, changed or removed. Reading needs no lock. */
MUST_CHECK bool store_lock(const struct container *container, struct error *err);

/* Like store_lock, without waiting. The error's code is EWOULDBLOCK if another process holds the lock. */
MUST_CHECK bool store_try_lock(const struct container *container, struct error *err);

/* Held from judging who uses a namespace until the newcomer is written down. Failure is -1. */
int store_lock_namespaces(const char *root, struct error *err);

/* Releases the lock of store_lock or of store_lock_namespaces, also for the processes that inherited it. */
void store_unlock(int fd);

MUST_CHECK bool store_list(struct arena *arena, const char *root, string_list *ids, struct error *err);

/* `kill` notes each signal, so that the warden can tell a death by it from any other. Bit N-1 is signal N. */
void store_note_signal(const struct container *container, int signal);
uint64_t store_noted_signals(const struct container *container);

/* These notes need no room on the disk. store_note_receipt_attempt returns whether there may have been an
 * earlier attempt to write the receipt. */
bool store_note_receipt_attempt(const struct container *container);
void store_note_failed_teardown(const struct container *container);
bool store_noted_failed_teardown(const struct container *container);

/* What the record says, with the status that the caller gives. */
struct state store_state(const struct container *container, enum status status);
