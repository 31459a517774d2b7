#include "cmd/service/worker.h"

#include "base/fd.h"
#include "base/log.h"
#include "cmd/service/task.h"
#include "libcontainer-c/linux/unix_socket.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

/* In a session of its own, a Ctrl-C for the front does not reach the workload. */
bool worker_leave_front(int channel, struct error *err)
{
    const int kept[] = {channel, log_descriptor()};

    return fd_close_all_but(kept, COUNT_OF(kept), err) && fd_point_at_null(STDIN_FILENO, err) &&
           fd_point_at_null(STDOUT_FILENO, err) && (setsid() >= 0 || fail_errno(err, "setsid"));
}

/* If the front is gone, there is nobody to tell. */
static void tell(int channel, const struct worker_note *note, int fd)
{
    (void)!unix_send(channel, note, sizeof *note, fd);
}

static int write_report(const struct service *service, struct task_result *result, struct error *err)
{
    OWNED_FD file = memfd_create("report", MFD_CLOEXEC);
    FILE *out = file < 0 ? NULL : fdopen(fcntl(file, F_DUPFD_CLOEXEC, 0), "w");

    if (out) {
        service->report(out, result);

        const bool whole = !ferror(out);
        if (fclose(out) == 0 && whole)
            return fd_take(&file);
    }
    fail_errno(err, "write the result");
    return -1;
}

static bool receive(struct arena *arena, int channel, uid_t *caller, struct bytes *content, struct error *err)
{
    OWNED_FD file = -1;

    if (unix_receive(channel, caller, sizeof *caller, &file) != sizeof *caller || file < 0 ||
        lseek(file, 0, SEEK_SET) < 0)
        return fail(err, "no task came");
    return file_read_fd(arena, file, "the task", SIZE_MAX / 16, content, err);
}

static bool receive_task(struct arena *arena, int channel, struct task *task, struct error *err)
{
    struct bytes packed;
    uid_t caller = 0;

    if (!receive(arena, channel, &caller, &packed, err) || !task_unpack(arena, packed, task, err))
        return false;
    task->principal = arena_format(arena, "uid:%u", caller);
    return true;
}

static void run_task(const struct service *service, struct pooled_sandbox *spare, const struct task *task,
                     int channel)
{
    struct task_result result;

    pooled_sandbox_run(spare, task, channel, &result);
    if (result.fate == TASK_TOO_LATE) {
        tell(channel, &(struct worker_note){.kind = NOTE_OUTDATED, .error = result.error}, -1);
        return;
    }
    if (result.fate == TASK_FAILED)
        log_error("%s", result.error.message);

    struct worker_note note = {.kind = NOTE_ANSWER, .fate = result.fate, .error = result.error};
    OWNED_FD report = write_report(service, &result, &note.error);
    if (result.outcome)
        note.ending = result.outcome->ending;
    tell(channel, &note, report);
}

void worker_main(const struct service *service, const struct base *base, int channel)
{
    struct arena arena = {0};
    struct worker_note trouble = {.kind = NOTE_UNUSABLE};
    struct error *err = &trouble.error;
    struct pooled_sandbox *spare =
        worker_leave_front(channel, err)
            ? pooled_sandbox_create(&arena, &service->settings.runtime, &service->rules, base, err)
            : NULL;
    struct task task;

    if (!spare) {
        tell(channel, &trouble, -1);
        _exit(0);
    }
    log_mute_warnings(false);
    tell(channel, &(struct worker_note){.kind = NOTE_READY}, -1);
    if ((pooled_sandbox_await(spare, channel) || fail(err, "the sandbox died while it waited")) &&
        receive_task(&arena, channel, &task, err))
        run_task(service, spare, &task, channel);
    else
        tell(channel, &trouble, -1);
    pooled_sandbox_destroy(spare);
    _exit(0);
}

static int read_request(const struct service *service, int channel, struct worker_note *note)
{
    OWNED_ARENA arena = {0};
    struct pool *pool = NULL;
    struct bytes content;
    uid_t caller = 0;

    if (!worker_leave_front(channel, &note->error) ||
        !receive(&arena, channel, &caller, &content, &note->error))
        return -1;
    if (!request_read(&arena, service, content, &pool, &content, &note->error)) {
        note->kind = NOTE_MALFORMED;
        return -1;
    }
    const int task = file_in_memory("task", content, &note->error);
    if (task >= 0)
        *note = (struct worker_note){.kind = NOTE_READ, .pool = (size_t)(pool - service->pools.items)};
    return task;
}

void reader_main(const struct service *service, int channel)
{
    struct worker_note note = {.kind = NOTE_UNUSABLE};
    const int task = read_request(service, channel, &note);

    tell(channel, &note, task);
    _exit(0);
}
