/* The end of the output: the rest of the workload's, and then what runcage has to say about the run. */
#include "libcontainer-c/warden/warden.h"

#include "base/log.h"
#include "base/text.h"
#include "libcontainer-c/warden/watchdog.h"

#include <signal.h>

enum { MAX_LOSS_LINES = 10 };

/* The caps that a run can survive. `update` can change the first two, so their lines give no figure. */
static const struct {
    enum limit limit;
    bool has_figure;
    const char *name, *effect;
} survivable_caps[] = {
    {LIMIT_PIDS, false, "process", ", past which no process or thread can start"},
    {LIMIT_MEMORY, false, "memory", ", and a process was killed"},
    {LIMIT_SCRATCH, true, "scratch", ", or a smaller tmpfs is full"},
    {LIMIT_SCRATCH_FILES, true, "scratch file", ", past which no file can be made"},
};

static void add_line(struct arena *arena, string_list *lines, const char *kind, const char *text,
                     const char *key)
{
    char *line =
        arena_format(arena, "runcage: %s: %s%s", kind, text, key ? arena_format(arena, " (%s)", key) : "");

    text_make_printable(line);
    LIST_PUSH(arena, *lines, line);
}

static void describe_caps(const struct warden *warden, const struct outcome *outcome, string_list *lines)
{
    struct arena *arena = warden->arena;
    const uint64_t *limits = warden->plan->limits;

    FOR_EACH_IN_ARRAY (cap, survivable_caps) {
        const char *key = limit_key(cap->limit)->name;

        if (!(warden->caps_hit & 1U << cap->limit) || limits[cap->limit] == NO_LIMIT ||
            text_equal(key, outcome->key))
            continue;

        const char *figure =
            cap->has_figure ? arena_format(arena, " of %s", limit_format(cap->limit, limits[cap->limit]).text)
                            : "";
        add_line(arena, lines, "warning",
                 arena_format(arena, "%s limit%s reached%s", cap->name, figure, cap->effect), key);
    }

    /* A shell passes its child's signal on as this status too. The workload may have lowered the limit. */
    if (outcome->exit_code.value == 128 + SIGXFSZ && limits[LIMIT_SCRATCH] != NO_LIMIT)
        add_line(arena, lines, "warning",
                 arena_format(arena, "file size limit reached, which is %s at most",
                              limit_format(LIMIT_SCRATCH, limits[LIMIT_SCRATCH]).text),
                 limit_key(LIMIT_SCRATCH)->name);
}

/* The last line speaks for output that the cap which ended the run has cut. */
static void describe_losses(struct arena *arena, const struct outcome *outcome, const char *execution,
                            string_list *lines)
{
    size_t shown = 0;

    FOR_EACH (loss, outcome->losses) {
        if (outcome->ending == ENDING_OUTPUT && text_equal(loss->key, outcome->key))
            continue;
        if (shown++ < MAX_LOSS_LINES)
            add_line(arena, lines, "incomplete", arena_format(arena, "%s: %s", loss->subject, loss->reason),
                     loss->key);
    }
    if (shown > MAX_LOSS_LINES)
        add_line(arena, lines, "and more", arena_format(arena, "see \"runcage audit show %.12s\"", execution),
                 NULL);
}

const char *warden_last_line(const struct warden *warden, const struct outcome *outcome)
{
    return outcome->key
               ? arena_format(warden->arena, "runcage: stopped: %s (%s)", outcome->reason, outcome->key)
               : NULL;
}

void warden_finish(struct warden *warden, const struct provenance *provenance, struct outcome *outcome)
{
    struct arena *arena = warden->arena;
    const struct remarks remarks = warden->relay.remarks;
    const size_t dropped = warden->relay.unread;
    const char *last_line = warden_last_line(warden, outcome);
    string_list lines = remarks.lines ? remarks.lines(arena, remarks.subject) : (string_list){0};

    /* The receipt cannot wait for a slow reader, so what is lost after it gets a record of its own. */
    const loss_list late = relay_deliver(&warden->relay, warden->signals);
    struct error err;
    if (late.count > 0 && !audit_incomplete(provenance, late, &err))
        log_warning("%s", err.message);
    LIST_PUSH_ALL(arena, outcome->losses, late);
    if (dropped > 0)
        add_line(arena, &lines, "warning",
                 arena_format(arena, "the command did not read %zu bytes of stdin, which cannot be put back",
                              dropped),
                 NULL);
    describe_caps(warden, outcome, &lines);
    describe_losses(arena, outcome, provenance->execution, &lines);
    if (last_line)
        LIST_PUSH(arena, lines, last_line);
    relay_finish(&warden->relay, warden->signals, lines);
    watchdog_reap(&warden->watchdog);
}
