/* Finds the lasting sandboxes in the state store, and connects to their wardens. */
#include "libcontainer-c/session/lasting.h"

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

static bool no_such_sandbox(const char *given, struct error *err)
{
    fail(err, "there is no sandbox \"%.64s\"", given);
    text_make_printable(err->message);
    err->code = ENOENT;
    return false;
}

bool lasting_is_id(const char *text)
{
    return strspn(text, SESSION_ID_ALPHABET) == SESSION_ID_LENGTH && !text[SESSION_ID_LENGTH];
}

const char *lasting_principal(struct arena *arena, const char *tenant)
{
    return arena_format(arena, "tenant:%s", tenant);
}

/* The warden holds a lock on the directory for as long as it serves, which is cheaper to test than its entry
 * in state.json, and says nothing wrong after a restart of the host. */
static int open_if_served(const struct runtime *runtime, const char *id, struct error *err)
{
    OWNED_ARENA arena = {0};
    struct flock lock = {.l_type = F_WRLCK, .l_len = 1};

    if (!lasting_is_id(id)) {
        no_such_sandbox(id, err);
        return -1;
    }

    const char *path = path_resolve(&arena, runtime_root(&arena, runtime), id);
    OWNED_FD directory = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (directory < 0 ? errno != ENOENT : fcntl(directory, F_OFD_GETLK, &lock) < 0)
        return fail_fd_errno(err, "open %s", path);
    if (directory >= 0 && lock.l_type != F_UNLCK)
        return fd_take(&directory);
    no_such_sandbox(id, err);
    return -1;
}

bool lasting_read(struct arena *arena, const struct runtime *runtime, const char *id,
                  struct session_record *record, struct error *err)
{
    OWNED_FD directory = open_if_served(runtime, id, err);
    struct bytes text;

    if (directory < 0)
        return false;
    if (!file_read(arena, directory, SESSION_FILE, JSON_MAX_BYTES, &text, err))
        return err->code == ENOENT && no_such_sandbox(id, err);
    return schema_parse(arena, SESSION_FILE, text, &session_record_schema, record, err) &&
           (record->version <= SESSION_RECORD_VERSION ||
            fail(err, "a later release of runcage made the sandbox %s", id));
}

bool lasting_list(struct arena *arena, const struct runtime *runtime, session_record_list *records,
                  struct error *err)
{
    string_list ids = {0};

    *records = (session_record_list){0};
    if (!store_list(arena, runtime_root(arena, runtime), &ids, err))
        return false;
    FOR_EACH (id, ids) {
        struct session_record record;

        if (lasting_read(arena, runtime, *id, &record, err))
            LIST_PUSH(arena, *records, record);
        else if (err->code != ENOENT)
            return fail_within(err, "sandbox %s", *id);
    }
    if (records->count > 1)
        qsort(records->items, records->count, sizeof *records->items, session_record_compare);
    return true;
}

bool lasting_find(struct arena *arena, const struct runtime *runtime, const char *given,
                  struct session_record *record, struct error *err)
{
    session_record_list records;

    if (lasting_is_id(given))
        return lasting_read(arena, runtime, given, record, err);
    return lasting_list(arena, runtime, &records, err) && lasting_choose(records, given, record, err);
}

bool lasting_choose(session_record_list records, const char *given, struct session_record *record,
                    struct error *err)
{
    size_t matches = 0;

    FOR_EACH (candidate, records) {
        if (text_equal(candidate->settings.name, given)) {
            *record = *candidate;
            return true;
        }
        if (*given && text_starts_with(candidate->id, given) && matches++ == 0)
            *record = *candidate;
    }
    if (matches == 0)
        return no_such_sandbox(given, err);
    return matches == 1 || fail(err, "the IDs of %zu sandboxes start with \"%s\"", matches, given);
}

/* The socket does not block while it connects, so a warden that has stopped accepting holds nobody up. */
int lasting_connect(const struct runtime *runtime, const char *id, struct error *err)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    OWNED_FD directory = open_if_served(runtime, id, err);

    if (directory < 0)
        return -1;
    text_format(address.sun_path, sizeof address.sun_path, "%s/" SESSION_SOCKET, fd_link(directory).path);

    OWNED_FD connection = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (connection >= 0 && connect(connection, (struct sockaddr *)&address, sizeof address) == 0 &&
        fcntl(connection, F_SETFL, 0) == 0)
        return fd_take(&connection);
    if (errno != ENOENT && errno != ECONNREFUSED)
        return fail_fd_errno(err, "connect to the warden of sandbox %s", id);
    no_such_sandbox(id, err);
    return -1;
}
