/* A lasting sandbox's timeout and pauses, and the record in which others read of them. */
#include "libcontainer-c/session/server/internal.h"

#include "base/log.h"
#include "base/text.h"
#include "libcontainer-c/admission/image.h"
#include "libcontainer-c/linux/freezer_lock.h"

#include <sys/param.h>

/* A timeout this long never comes, and sums with it cannot overflow. */
#define FOREVER_MS (UINT64_C(1) << 48)

/* As at E2B. With a shorter timeout, the work that woke the sandbox would soon be frozen again. */
#define LEAST_AWAKE_MS UINT64_C(300000)

bool lifetime_is_frozen(const struct server *server)
{
    return server->record.paused || server->lifetime.holds > 0;
}

int64_t lifetime_clock(const struct server *server)
{
    const struct lifetime *lifetime = &server->lifetime;

    return (lifetime_is_frozen(server) ? lifetime->paused_ms : clock_now_ms()) - lifetime->paused_total_ms;
}

struct session_record lifetime_record(struct arena *arena, const struct server *server)
{
    struct session_record record = server->record;
    const struct forward *forward = NULL;

    TAILQ_FOREACH (forward, &server->forwards, of_server)
        LIST_PUSH(arena, record.forwards, forward->ports);
    return record;
}

struct bytes lifetime_describe(struct arena *arena, const struct server *server)
{
    const struct session_record record = lifetime_record(arena, server);

    return schema_format(arena, &session_record_schema, &record);
}

bool lifetime_save(struct server *server, struct error *err)
{
    OWNED_ARENA arena = {0};
    const struct bytes text = lifetime_describe(&arena, server);

    return file_replace(server->warden->state_directory, SESSION_FILE, text.data, text.length, 0600, err);
}

/* A timeout that lies past the wall time is not kept, so the warden's own clock ends the sandbox, and the
 * receipt names limits.wallTime. */
static void end_after(struct server *server, int64_t from_ms, uint64_t timeout_ms)
{
    const int64_t started_ms = server->warden->started_ms;
    const uint64_t wall_ms = MIN(server->warden->plan->limits[LIMIT_WALL_TIME], FOREVER_MS);
    const uint64_t life_ms = MIN((uint64_t)(from_ms - started_ms) + MIN(timeout_ms, FOREVER_MS), wall_ms);

    server->lifetime.deadline_ms = life_ms < wall_ms ? started_ms + (int64_t)life_ms : NEVER;
    server->record.end_ms = life_ms < FOREVER_MS ? server->record.started_ms + life_ms : 0;
}

static uint64_t limit_or_zero(const struct server *server, enum limit limit)
{
    const uint64_t value = server->warden->plan->limits[limit];

    return value == NO_LIMIT ? 0 : value;
}

bool lifetime_begin(struct server *server, const struct session_settings *settings, struct error *err)
{
    const struct provenance *provenance = server->init->provenance;
    const struct admission *admission = &server->init->sandbox->admission;

    server->record = (struct session_record){
        .version = SESSION_RECORD_VERSION,
        .id = provenance->container,
        .execution = provenance->execution,
        .profile = provenance->profile,
        .backend = name_of(backend_names, (int)provenance->backend),
        .settings = *settings,
        .image = admission->image.name,
        .user = text_is_empty(admission->image.user) ? NULL : admission->image.user,
        .workdir = image_base_workdir(admission->arena, &admission->image),
        .started_ms = calendar_now_ms() - (uint64_t)(clock_now_ms() - server->warden->started_ms),
        .millicpus = limit_or_zero(server, LIMIT_CPUS),
        .memory_bytes = limit_or_zero(server, LIMIT_MEMORY),
        .disk_bytes = limit_or_zero(server, LIMIT_SCRATCH),
    };
    server->lifetime.timeout_ms = settings->timeout_ms ? settings->timeout_ms : FOREVER_MS;
    end_after(server, server->warden->started_ms, server->lifetime.timeout_ms);
    return lifetime_save(server, err);
}

bool lifetime_set_timeout(struct server *server, uint64_t timeout_ms, struct error *err)
{
    server->lifetime.timeout_ms = server->lifetime.left_ms = timeout_ms;
    if (!server->record.paused)
        end_after(server, clock_now_ms(), timeout_ms);
    return lifetime_save(server, err);
}

uint64_t lifetime_left(const struct server *server)
{
    const struct lifetime *lifetime = &server->lifetime;
    const int64_t now = clock_now_ms();

    return server->record.paused            ? lifetime->left_ms
           : lifetime->deadline_ms == NEVER ? FOREVER_MS
                                            : (uint64_t)MAX(lifetime->deadline_ms - now, 0);
}

static bool set_state(struct server *server, bool paused, unsigned holds, struct error *err)
{
    struct lifetime *lifetime = &server->lifetime;
    const bool frozen = paused || holds > 0;

    if (frozen != lifetime_is_frozen(server)) {
        if (!freezer_set_paused(server->warden->state_directory, server->warden->cgroup, frozen, err))
            return false;
        if (frozen)
            lifetime->paused_ms = clock_now_ms();
        else
            lifetime->paused_total_ms += clock_now_ms() - lifetime->paused_ms;
    }
    server->record.paused = paused;
    lifetime->holds = holds;
    return true;
}

bool lifetime_hold(struct server *server, struct error *err)
{
    return set_state(server, server->record.paused, server->lifetime.holds + 1, err);
}

void lifetime_release(struct server *server)
{
    struct error err;

    if (set_state(server, server->record.paused, server->lifetime.holds - 1, &err))
        return;
    log_error("%s", err.message);
    warden_end(server->warden, (struct stated_ending){ENDING_FAILED, "it could not be thawed", NULL});
}

static bool freeze(struct server *server, struct error *err)
{
    const uint64_t left_ms = lifetime_left(server);

    if (!set_state(server, true, server->lifetime.holds, err))
        return false;
    server->lifetime.left_ms = left_ms;
    end_after(server, clock_now_ms(), FOREVER_MS);
    return true;
}

bool lifetime_pause(struct server *server, struct error *err)
{
    return freeze(server, err) && lifetime_save(server, err);
}

bool lifetime_inherit(struct server *server, uint64_t left_ms, bool paused, struct error *err)
{
    end_after(server, clock_now_ms(), left_ms);
    return paused ? lifetime_pause(server, err) : lifetime_save(server, err);
}

/* A sandbox that paused at its timeout has none of it left, and gets a whole one again. */
bool lifetime_resume(struct server *server, uint64_t least_ms, struct error *err)
{
    struct lifetime *lifetime = &server->lifetime;
    const uint64_t left_ms = lifetime_left(server);

    if (!server->record.paused && least_ms <= left_ms)
        return true;
    if (!set_state(server, false, lifetime->holds, err))
        return false;
    if (least_ms > left_ms)
        lifetime->timeout_ms = least_ms;
    end_after(server, clock_now_ms(), least_ms > left_ms || left_ms == 0 ? lifetime->timeout_ms : left_ms);
    return lifetime_save(server, err);
}

bool lifetime_wake(struct server *server, struct session_end *end)
{
    if (!server->record.paused)
        return true;
    if (!server->record.settings.resumes_on_traffic)
        return refuse(end, SESSION_PAUSED, "the sandbox is paused");
    if (lifetime_resume(server, MAX(server->lifetime.timeout_ms, LEAST_AWAKE_MS), &end->error))
        return true;
    end->status = SESSION_FAILED;
    return false;
}

/* A sandbox that cannot be paused must not run on past its timeout. */
void lifetime_check(struct server *server)
{
    struct warden *warden = server->warden;
    const bool pauses = server->record.settings.pauses_on_timeout;
    struct error err;

    if (clock_now_ms() < server->lifetime.deadline_ms)
        return;
    if (pauses && freeze(server, &err)) {
        if (!lifetime_save(server, &err))
            log_warning("%s", err.message);
        return;
    }
    server->lifetime.deadline_ms = NEVER;
    warden_end(warden,
               (struct stated_ending){
                   .ending = ENDING_TIMEOUT,
                   .reason = arena_format(warden->arena, "its timeout of %s ran out%s",
                                          quantity_format(server->lifetime.timeout_ms, UNIT_DURATION).text,
                                          pauses ? ", and it could not be paused" : "")});
}
