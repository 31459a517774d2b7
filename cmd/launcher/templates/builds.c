/* Keeps each build's state and log on disk, where they outlast the server. "v1" is the format's version. */
#include "cmd/launcher/templates/templates.h"

#include "base/clock.h"
#include "base/digest.h"
#include "base/fd.h"
#include "base/parts.h"
#include "base/path.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#define STATE_FILE "state.json"
#define LOG_FILE "log.jsonl"

enum {
    MAX_KEPT_BUILDS = 128,
    MAX_OUTPUT_BYTES = 1 << 20,
    MAX_LOG_BYTES = 4 << 20,
    MAX_ENTRIES_AT_ONCE = 100,
    ID_LENGTH = 16,
    LOCK_AGAIN_MS = 20,
    WAITING_MS = 3600000, /* for how long a build that has not been started counts as under way */
};

static const char *tenants_directory(const struct template_work *work)
{
    return arena_format(work->arena, "%s/builds/v1/%s", runtime_images(work->arena),
                        digest_of(work->tenant, strlen(work->tenant)).hex);
}

static int open_directory(const char *path, struct error *err)
{
    if (!directory_make(path, 0700, err))
        return -1;

    const int directory = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return directory >= 0 ? directory : fail_fd_errno(err, "open %s", path);
}

/* If a wait outlasted its sender, then behind one slow upload a client could leave any number of processes.
 */
int builds_lock_uploads(const struct template_work *work, int sender)
{
    OWNED_FD directory =
        open_directory(arena_format(work->arena, "%s.uploads", tenants_directory(work)), work->err);

    while (directory >= 0 && !fd_lock(directory, LOCK_EX | LOCK_NB)) {
        if (errno != EWOULDBLOCK)
            return fail_fd_errno(work->err, "lock the tenant's uploads");
        if (TEMP_FAILURE_RETRY(poll(&(struct pollfd){.fd = sender}, 1, LOCK_AGAIN_MS)) != 0)
            return fail_fd(work->err, "the upload broke off");
    }
    return fd_take(&directory);
}

void build_close(struct build *build)
{
    fd_close(&build->directory);
}

bool build_save(const struct build *build, struct error *err)
{
    OWNED_ARENA arena = {0};
    const struct bytes text = schema_format(&arena, &template_answer_schema, &build->state);

    return file_replace(build->directory, STATE_FILE, text.data, text.length, 0600, err);
}

static bool read_state(struct arena *arena, struct build *build, struct error *err)
{
    struct bytes text;

    return file_read(arena, build->directory, STATE_FILE, JSON_MAX_BYTES, &text, err) &&
           schema_parse(arena, STATE_FILE, text, &template_answer_schema, &build->state, err);
}

/* A builder takes its lock before it saves "building", and saves the result before it exits. So the state is
 * read again once the lock is found free. */
static bool open_by_id(const struct template_work *work, const char *id, struct build *build,
                       struct error *err)
{
    build->directory =
        open(path_resolve(work->arena, tenants_directory(work), id), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (build->directory < 0)
        return fail_errno(err, "open build %s", id);
    if (!read_state(work->arena, build, err))
        return false;
    if (build->state.status != BUILD_BUILDING || !fd_lock(build->directory, LOCK_SH | LOCK_NB))
        return true;
    if (!read_state(work->arena, build, err))
        return false;
    if (build->state.status == BUILD_BUILDING) {
        build->state.status = BUILD_ERROR;
        build->state.reason = "the build was interrupted on the server, so start another";
    }
    return true;
}

bool build_open(struct template_work *work, struct build *build)
{
    const char *id = work->asked.build ? work->asked.build : "";
    const bool is_id = strlen(id) == ID_LENGTH && strspn(id, "0123456789abcdef") == ID_LENGTH;

    if (is_id && open_by_id(work, id, build, work->err))
        return true;
    if (!is_id || work->err->code == ENOENT) {
        fail(work->err, "build \"%.80s\" was not found", id);
        work->err->code = ENOENT;
    }
    return false;
}

static bool is_under_way(const struct template_work *work, const char *id)
{
    OWNED_BUILD build = NO_BUILD;
    struct stat status;
    struct error err = {0};

    if (!open_by_id(work, id, &build, &err) || fstat(build.directory, &status) < 0)
        return errno_is_trouble(err.code);
    return build.state.status == BUILD_BUILDING ||
           (build.state.status == BUILD_WAITING &&
            (uint64_t)status.st_mtime * 1000 + WAITING_MS > calendar_now_ms());
}

bool builds_are_under_way(const struct template_work *work, const char *own)
{
    string_list ids;
    struct error err;

    if (!directory_list(work->arena, AT_FDCWD, tenants_directory(work), LIST_DIRECTORIES, &ids, &err))
        return err.code != ENOENT;
    FOR_EACH (id, ids)
        if (!text_equal(*id, own) && is_under_way(work, *id))
            return true;
    return false;
}

/* An ID is the time of the build's creation, so the list has the oldest first. */
static bool make_room(const struct template_work *work)
{
    const char *directory = tenants_directory(work);
    string_list ids;

    if (!directory_list(work->arena, AT_FDCWD, directory, LIST_DIRECTORIES, &ids, work->err))
        return false;
    if (ids.count < MAX_KEPT_BUILDS)
        return true;
    FOR_EACH (id, ids)
        if (!is_under_way(work, *id))
            return directory_remove(path_resolve(work->arena, directory, *id), work->err);
    fail(work->err, "the tenant has %d builds under way already", MAX_KEPT_BUILDS);
    work->err->code = EBUSY;
    return false;
}

bool build_create(struct template_work *work, struct build *build)
{
    OWNED_FD all = open_directory(tenants_directory(work), work->err);

    if (all < 0 || !(fd_lock(all, LOCK_EX) || fail_errno(work->err, "lock the tenant's builds")) ||
        !make_room(work))
        return false;
    for (uint64_t number = calendar_now_ms();; number++) {
        build->state.build = arena_format(work->arena, "%0*" PRIx64, ID_LENGTH, number);
        if (mkdirat(all, build->state.build, 0700) == 0)
            break;
        if (errno != EEXIST)
            return fail_errno(work->err, "record the build");
    }
    build->directory = openat(all, build->state.build, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return build->directory >= 0 ? build_save(build, work->err) : fail_errno(work->err, "record the build");
}

bool build_claim(struct template_work *work, struct build *build)
{
    const bool is_ours = build->state.status == BUILD_WAITING && fd_lock(build->directory, LOCK_EX | LOCK_NB);

    if (is_ours && !read_state(work->arena, build, work->err))
        return false;
    if (!is_ours || build->state.status != BUILD_WAITING) {
        fail(work->err, "build %s has been started already", build->state.build);
        work->err->code = EALREADY;
        return false;
    }
    build->state.status = BUILD_BUILDING;
    return build_save(build, work->err);
}

/* A build does not fail for the sake of its log: a failure's reason is kept in the state. */
void build_log(struct build *build, const char *level, const char *message)
{
    OWNED_ARENA arena = {0};
    OWNED_FD log = openat(build->directory, LOG_FILE, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    char *printable = arena_strdup(&arena, message);

    text_make_printable(printable);

    const struct build_entry entry = {calendar_now_ms(), level, printable};
    const char *text = schema_format(&arena, &build_entry_schema, &entry).data;
    const char *line = arena_format(&arena, "%.*s\n", (int)strcspn(text, "\n"), text);
    if (log >= 0 && fd_write_all(log, line, strlen(line)))
        build->logged_bytes += strlen(line);
}

void build_log_output(struct build *build, const char *line)
{
    if (build->logged_bytes > MAX_OUTPUT_BYTES)
        return;
    build_log(build, "info", line);
    if (build->logged_bytes > MAX_OUTPUT_BYTES)
        build_log(build, "warn", "the log has reached 1MiB, and shows no more of the commands' output");
}

/* A last line with no newline is still being written. */
bool build_read_log(struct template_work *work, struct build *build)
{
    struct bytes text;
    uint64_t index = 0;

    if (!file_read(work->arena, build->directory, LOG_FILE, MAX_LOG_BYTES, &text, work->err))
        return work->err->code == ENOENT;
    for (char *line;
         (line = strsep(&text.data, "\n")) && text.data && build->state.log.count < MAX_ENTRIES_AT_ONCE;) {
        struct build_entry entry;

        if (index++ < work->asked.log_offset)
            continue;
        if (!schema_parse(work->arena, LOG_FILE, part_of_text(line), &build_entry_schema, &entry, work->err))
            return false;
        LIST_PUSH(work->arena, build->state.log, entry);
    }
    return true;
}
