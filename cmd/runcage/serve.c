#include "cmd/runcage/verb.h"

#include "base/text.h"

#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"

enum { MAX_AT_ONCE = 1024, MAX_QUEUED = 65536, DAY_MS = 86400000 };

struct serve_flags {
    const char *socket, *mode, *pool, *concurrency, *per_tenant, *queue, *timeout;
    string_list bases;
};

/* `*value` holds the default. */
static bool read_quantity(const char *flag, const char *text, enum unit unit, uint64_t least, uint64_t most,
                          uint64_t *value, struct error *err)
{
    return !text || (quantity_parse(text, unit, value) && *value >= least && *value <= most) ||
           fail(err, "--%s %s: expected %s to %s", flag, text, quantity_format(least, unit).text,
                quantity_format(most, unit).text);
}

static bool read_mode(const char *text, uint64_t *mode, struct error *err)
{
    const char *digits = text + (strlen(text) == 4 && text[0] == '0');

    if (strlen(digits) != 3 || strspn(digits, "01234567") != 3)
        return fail(err, "--socket-mode %s: expected three octal digits, such as 660", text);
    for (*mode = 0; *digits; digits++)
        *mode = *mode * 8 + (uint64_t)(*digits - '0');
    return true;
}

static bool read_bases(struct arena *arena, string_list given, pair_list *bases, struct error *err)
{
    FOR_EACH (text, given) {
        char *directory = arena_strdup(arena, *text);
        const char *name = strsep(&directory, "=");

        if (!*name || name[strspn(name, NAME_CHARACTERS)] || text_is_empty(directory))
            return fail(
                err, "--base %s: expected NAME=DIR, with a name of letters, digits, \".\", \"_\" and \"-\"",
                *text);
        if (pairs_find(*bases, name))
            return fail(err, "--base: two are named %s", name);
        LIST_PUSH(arena, *bases, (struct pair){name, directory});
    }
    return true;
}

static bool serve(struct call *call, struct error *err)
{
    const struct serve_flags *flags = call->flags;
    struct service_settings settings = {
        .runtime = call->runtime,
        .log = call->log,
        .socket = flags->socket,
        .pool = 2,
        .concurrency = 2 * (uint64_t)MAX(sysconf(_SC_NPROCESSORS_ONLN), 1),
        .queue = 64,
        .timeout_ms = 30000,
    };

    if (!read_quantity("concurrency", flags->concurrency, UNIT_COUNT, 1, MAX_AT_ONCE, &settings.concurrency,
                       err))
        return false;
    settings.per_tenant = settings.concurrency - settings.concurrency / 4;
    return read_quantity("per-tenant", flags->per_tenant, UNIT_COUNT, 1, MAX_AT_ONCE, &settings.per_tenant,
                         err) &&
           read_quantity("pool", flags->pool, UNIT_COUNT, 0, MAX_AT_ONCE, &settings.pool, err) &&
           read_quantity("queue", flags->queue, UNIT_COUNT, 0, MAX_QUEUED, &settings.queue, err) &&
           read_quantity("timeout", flags->timeout, UNIT_DURATION, 1, DAY_MS, &settings.timeout_ms, err) &&
           read_mode(flags->mode ? flags->mode : "600", &settings.socket_mode, err) &&
           read_bases(call->arena, flags->bases, &settings.bases, err) &&
           handover_become(call->arena, "runcage-launcher", &service_settings_schema, &settings, err);
}

#define THIS struct serve_flags
static const struct flag flags[] = {
    FLAG(THIS, "socket", NULL, "PATH", "the Unix socket to listen on (default: the one from systemd)",
         socket),
    FLAG(THIS, "socket-mode", NULL, "MODE", "who may call (default: 600)", mode),
    REPEATED_FLAG(THIS, "base", NULL, "NAME=DIR", "a rootfs that a request may name", bases),
    FLAG(THIS, "pool", NULL, "N", "sandboxes kept ready for each base (default: 2)", pool),
    FLAG(THIS, "concurrency", NULL, "N", "executions at once (default: two for each CPU)", concurrency),
    FLAG(THIS, "per-tenant", NULL, "N", "of those, for one user (default: three quarters)", per_tenant),
    FLAG(THIS, "queue", NULL, "N", "requests that may wait (default: 64)", queue),
    FLAG(THIS, "timeout", NULL, "TIME", "to send a request, and to read a response (default: 30s)", timeout),
    {0},
};

const struct verb verb_serve = {
    .name = "serve",
    .operands = "",
    .summary = "run commands that are posted over HTTP, each in a fresh sandbox",
    .flags = flags,
    .flags_size = sizeof(THIS),
    .takes_global_flags = true,
    .run = serve,
};
