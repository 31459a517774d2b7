#include "libcontainer-c/state/open_execs.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "libcontainer-c/audit/query.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#define FILE_PREFIX "exec-"

struct open_exec {
    struct process_id warden;
    struct provenance provenance;
    const struct outcome *outcome; /* set if the exec has ended, but the log had no room for its record */
};

static const struct schema open_exec_schema = {
    OBJECT_OF(struct open_exec, MEMBER(struct open_exec, "warden", warden, &process_id_schema, REQUIRED),
              MEMBER(struct open_exec, "provenance", provenance, &provenance_schema, REQUIRED),
              MEMBER(struct open_exec, "outcome", outcome, POINTER_TO(&outcome_schema), OPTIONAL)),
};

static const char *file_of(const struct container *container, const struct provenance *provenance)
{
    return arena_format(container->arena, FILE_PREFIX "%s", provenance->exec);
}

static bool write_down(const struct container *container, const struct provenance *provenance,
                       const struct outcome *outcome, struct error *err)
{
    struct open_exec exec = {.provenance = *provenance, .outcome = outcome};
    const bool identified = process_identify(getpid(), &exec.warden, err);

    exec.provenance.decisions = (decision_list){0};
    exec.provenance.inputs = (hashed_list){0};

    const struct bytes text = schema_format(container->arena, &open_exec_schema, &exec);
    return identified && file_replace(container->directory, file_of(container, provenance), text.data,
                                      text.length, 0600, err);
}

bool open_exec_begin(const struct container *container, const struct provenance *provenance,
                     struct error *err)
{
    return write_down(container, provenance, NULL, err) &&
           audit_exec(provenance, &container->record.provenance, err);
}

void open_exec_end(const struct container *container, const struct provenance *provenance,
                   const struct outcome *outcome)
{
    struct error err;

    if (audit_exec_end(provenance, outcome, &err)) {
        (void)unlinkat(container->directory, file_of(container, provenance), 0);
        return;
    }
    log_warning("%s", err.message);
    if (!write_down(container, provenance, outcome, &err))
        log_warning("%s", err.message);
}

static bool read_file(const struct container *container, const char *file, struct open_exec *exec,
                      struct error *err)
{
    struct bytes text;

    if (!file_read(container->arena, container->directory, file, JSON_MAX_BYTES, &text, err) ||
        !schema_parse(container->arena, file, text, &open_exec_schema, exec, err))
        return false;
    exec->provenance.exec = file + strlen(FILE_PREFIX);
    return true;
}

static bool is_in_wardens_care(const struct container *container, const char *file,
                               const struct open_exec *exec)
{
    return !exec->outcome && !container->of_earlier_boot && process_is_alive(exec->warden) &&
           faccessat(container->directory, file, F_OK, 0) == 0;
}

static bool settle(const struct container *container, const char *file, int64_t deadline_ms,
                   struct error *err)
{
    static const struct outcome lost = {.ending = ENDING_LOST, .reason = "the exec's warden died"};
    struct backoff backoff = {.deadline_ms = deadline_ms};
    struct open_exec exec = {0};
    bool recorded = false;

    /* One that has been removed since the listing has its record, and one that is corrupt can get none. */
    if (!read_file(container, file, &exec, err))
        return err->code == ENOENT || err->code == 0;
    while (is_in_wardens_care(container, file, &exec))
        if (!backoff_wait(&backoff))
            return true;
    if (!read_file(container, file, &exec, err))
        return err->code == ENOENT;
    if (!log_holds(exec.provenance.log.path, "exec-end", "exec", exec.provenance.exec, &recorded, err) ||
        !(recorded || audit_exec_end(&exec.provenance, exec.outcome ? exec.outcome : &lost, err)))
        return false;
    (void)unlinkat(container->directory, file, 0);
    return true;
}

bool open_execs_settle(const struct container *container, int64_t patience_ms, struct error *err)
{
    const int64_t deadline = clock_now_ms() + patience_ms;
    string_list files = {0};

    if (!directory_list(container->arena, container->directory, ".", LIST_ALL, &files, err))
        return false;
    FOR_EACH (file, files)
        if (text_starts_with(*file, FILE_PREFIX) && !settle(container, *file, deadline, err))
            return false;
    return true;
}
