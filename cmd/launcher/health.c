/* Whether a request could succeed now. Each cause is logged when it begins and when it ends, and no state
 * here needs a request or a restart to clear it. */
#include "cmd/launcher/launcher.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/log.h"
#include "base/path.h"
#include "libcontainer-c/audit/chain.h"

#include <fcntl.h>
#include <string.h>

/* A load balancer sends nothing to a server that is unhealthy, so no success would ever clear the count of
 * failed requests. It therefore also expires. */
enum { MAX_FAILURES_IN_A_ROW = 3, FAILURES_COUNT_FOR_MS = 10000, RECORD_BYTES = 4096 };

/* Only a write shows whether there is room, since free blocks may be reserved or beyond a quota. Where no
 * temporary file can be made, a full disk shows in the count of failed requests instead. */
static bool check_room(struct arena *arena, const char *log, struct error *err)
{
    static const char record[RECORD_BYTES];
    OWNED_FD trial = open(path_parent(arena, log), O_WRONLY | O_TMPFILE | O_CLOEXEC, 0600);

    return trial < 0 || fd_write_all(trial, record, sizeof record) || fail_errno(err, "audit log %s", log);
}

/* The values are wiped, since the wardens of other profiles start with a copy of the launcher's memory. */
static bool check_secrets(struct arena *arena, const struct profile *profile, struct error *err)
{
    struct sandbox_plan plan = {.enforced = true};
    const bool readable = secrets_read(arena, profile, &plan, err);

    FOR_EACH (secret, plan.secrets) {
        explicit_bzero(secret->content.data, secret->content.length);
        explicit_bzero(secret->value.data, secret->value.length);
    }
    return readable;
}

bool health_check_host(const struct admission *rules, struct error *err)
{
    OWNED_ARENA arena = {0};
    const struct audit_settings log = runtime_audit_settings(&arena, &rules->policy);

    return chain_check(log.path, err) && check_room(&arena, log.path, err) &&
           chain_check_head(log.head, err) && check_secrets(&arena, rules->profile, err);
}

static bool check_host(struct launcher *launcher, struct error *err)
{
    const bool failed_before = launcher->health.host_failing;
    const bool works = health_check_host(&launcher->rules, err);

    launcher->health.host_failing = !works;
    if (!works && !failed_before)
        log_error("no request can run: %s", err->message);
    if (works && failed_before) {
        log_warning("the audit log and the secrets can be used again");

        /* The sweeper writes the receipts for which the log had no room. */
        pools_sweep(launcher);
    }
    return works;
}

static bool check_pools(const struct launcher *launcher, struct error *err)
{
    FOR_EACH (pool, launcher->pools)
        if (pool->state == POOL_FAILING)
            return fail(err, "%s", pool->failure.message);
    return true;
}

bool health_check(struct launcher *launcher, struct error *err)
{
    const struct health *health = &launcher->health;

    return check_host(launcher, err) && check_pools(launcher, err) &&
           (health->failures_in_a_row < MAX_FAILURES_IN_A_ROW ||
            clock_now_ms() - health->failed_at_ms > FAILURES_COUNT_FOR_MS ||
            fail(err, "the latest requests all failed: %s", health->failure.message));
}

/* A failure that the checks explain ends when they pass again, so it is not counted. */
void health_note_failure(struct launcher *launcher, const char *why)
{
    struct health *health = &launcher->health;
    struct error known;

    if (!check_host(launcher, &known) || !check_pools(launcher, &known))
        return;
    health->failures_in_a_row++;
    health->failed_at_ms = clock_now_ms();
    fail(&health->failure, "%s", why);
}

void health_note_success(struct launcher *launcher)
{
    struct error err;

    launcher->health.failures_in_a_row = 0;
    if (launcher->health.host_failing)
        (void)check_host(launcher, &err);
}
