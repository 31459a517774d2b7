/* An operation is the agent's own work on a sandbox's files and ports. The agent forks and confines a child
 * for it as for any command, but the child executes no program, so the sandbox's base needs none. Its
 * standard input and output carry the bytes, and so a sandbox's file never becomes a descriptor on the host.
 *
 * An operation is a list of words: its name, then what is shown beside it below. It runs as the sandbox's
 * root. The request's user owns what it makes, a relative path starts at the request's working directory, and
 * "~" at the user's home. Its exit status is 0 or an errno, which its standard error explains in one line.
 * Whatever it writes is as hostile as the sandbox. */
#pragma once

#include "libcontainer-c/protocol/link.h"
#include "spec/schema.h"

/* PATH: writes the bytes that a regular file had when it was opened. Fails with EISDIR for a directory, with
 * EINVAL for a FIFO, socket or device, and with ESTALE if those bytes changed meanwhile. */
#define OPERATION_READ "read"

/* PATH [mode=] [time=] [metadata=]...: fills a regular file from its input, and writes its entry. Like the
 * next three, it makes missing parents. If it fails midway, the file is as it was before. */
#define OPERATION_WRITE "write"

/* PATH [mode=] [time=] [existing]: writes the new directory's entry. Fails with EEXIST if the directory is
 * there already, unless `existing` is given, and with ENOTDIR if something else has its name. */
#define OPERATION_MKDIR "mkdir"

#define OPERATION_SYMLINK "symlink" /* PATH TARGET [time=]: replaces anything but a directory */
#define OPERATION_MOVE "move"       /* SOURCE DESTINATION: writes the destination's entry */
#define OPERATION_REMOVE "remove"   /* PATH: with all that is below it. It need not exist. */
#define OPERATION_STAT "stat"       /* PATH: writes its entry */

/* PATH DEPTH: writes the entries of DEPTH levels below a directory, depth first and sorted by name. It
 * follows no symlink but PATH itself. */
#define OPERATION_LIST "list"

/* PATH [recursive] [entries] [network]: writes the event CHANGE_STARTED, and then one for each change below a
 * directory, until it is killed. Fails with EOVERFLOW once changes have been lost. */
#define OPERATION_WATCH "watch"

/* PORT [announce] [half-close]: joins its input and output to that TCP port on 127.0.0.1, or else on ::1.
 * Fails with ECONNREFUSED if the port is closed. The end of its input shuts the connection's sending side. It
 * exits once the port has sent its last byte. */
#define OPERATION_CONNECT "connect"

/* Keeps every process from writing to files until its input ends. The warden runs it while the sandbox is
 * past a scratch cap, and sends it a byte for each overrun, on which it kills the job that seems to be
 * filling the disk. */
#define OPERATION_RESTRAIN "restrain"
enum { OVERRUN_BYTES = 'b', OVERRUN_FILES = 'f' };

#define OPTION_MODE "mode="         /* the permission bits, in decimal */
#define OPTION_TIME "time="         /* of the last change: SECONDS.NANOSECONDS, both whole numbers */
#define OPTION_METADATA "metadata=" /* KEY=VALUE. A write replaces all of a file's metadata. */
#define OPTION_EXISTING "existing"
#define OPTION_RECURSIVE "recursive"
#define OPTION_ENTRIES "entries" /* events have the entry of what changed, while that exists */
#define OPTION_NETWORK "network" /* allows a network file system, whose changes may go unnoticed */

/* Once connected, writes one byte of its own ahead of the port's. */
#define OPTION_ANNOUNCE "announce"

/* After the port's last byte, closes its output but goes on sending until its input ends. This is only for a
 * caller that can see the output close. */
#define OPTION_HALF_CLOSE "half-close"

/* Metadata is kept in a file's extended attributes, under E2B's names for them. The limits count the prefix
 * once for each key. */
#define METADATA_PREFIX "user.e2b."
enum { MAX_METADATA_NAME_BYTES = 255, MAX_METADATA_BYTES = 4096 };

/* Entries and events are written as one line of JSON each. Their paths and links need not be UTF-8. */
struct file_entry {
    const char *path; /* absolute and clean */
    uint32_t mode;    /* as lstat gives it, with the type */
    uint64_t size;
    int64_t modified_seconds;
    uint32_t modified_nanoseconds;
    const char *owner, *group; /* names, or numbers where the sandbox has no name for them */
    pair_list metadata;

    const char *link;     /* what a symlink holds */
    const char *target;   /* the real path that a symlink leads to; NULL if it dangles */
    uint32_t target_mode; /* the mode of `target` */
};

struct file_event {
    enum file_change {
        CHANGE_STARTED, /* the watch is in place */
        CHANGE_CREATE,  /* also the new name of what was moved */
        CHANGE_WRITE,
        CHANGE_REMOVE,
        CHANGE_RENAME, /* the old name of what was moved */
        CHANGE_CHMOD,  /* the mode, owner, times or metadata */
    } change;
    const char *name;               /* relative to the watched directory, which itself is "." */
    const struct file_entry *entry; /* may be NULL */
};

extern const struct schema file_entry_schema, file_event_schema;

/* Cuts an operation's output into lines, however it was cut into messages. Start with all zeros. */
struct operation_lines {
    struct arena arena;
    byte_list pending;
    size_t taken;
};

#define OWNED_LINES CLEANUP(operation_lines_free) struct operation_lines

void operation_lines_free(struct operation_lines *lines);

/* Take every whole line before adding more. Fails if a line grows longer than any entry or event. */
MUST_CHECK bool operation_lines_add(struct operation_lines *lines, struct bytes output, struct error *err);

/* Returns false if no whole line is left. The line lasts until the next operation_lines_add. */
bool operation_lines_take(struct operation_lines *lines, struct bytes *line);
