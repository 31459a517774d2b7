#include "cmd/runcage/verb.h"

#include "base/text.h"
#include "cmd/runcage/flag_quantity.h"
#include "libcontainer-c/admission/image.h"

#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"
#define NO_DOMAIN "runcage.invalid"

enum { MAX_AT_ONCE = 1024, MAX_QUEUED = 65536, HTTPS_PORT = 443 };

struct serve_flags {
    const char *socket, *mode, *pool, *concurrency, *per_tenant, *queue, *timeout;
    const char *listen, *domain, *tls_certificate, *tls_key;
    bool behind_proxy;
    string_list bases;
};

/* `*value` holds the default. */
static bool read_mode(const char *text, uint64_t *mode, struct error *err)
{
    const char *digits = text + (strlen(text) == 4 && text[0] == '0');

    if (strlen(digits) != 3 || strspn(digits, "01234567") != 3)
        return fail(err, "--socket-mode %s: expected three octal digits, such as 660", text);
    for (*mode = 0; *digits; digits++)
        *mode = *mode * 8 + (uint64_t)(*digits - '0');
    return true;
}

/* A word that names no directory is an image. It is pulled only if it has a tag or a digest, or else a
 * mistyped directory would be fetched from a registry. */
static bool read_base(struct arena *arena, const char *given, const char **base, struct error *err)
{
    *base = given;
    if (*given == '/' || *given == '.' || access(given, F_OK) == 0)
        return true;
    if (!strpbrk(given, ":@") && !image_base_is_stored(given))
        return true;
    *base = arena_format(arena, IMAGE_BASE "%s", given);
    return image_base_obtain(given, err);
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

        struct pair base = {.key = name};
        if (!read_base(arena, directory, &base.value, err))
            return fail_within(err, "--base %s", name);
        LIST_PUSH(arena, *bases, base);
    }
    return true;
}

static bool is_loopback(const struct address *address)
{
    return address->family == ADDRESS_V4 ? address->bytes[0] == 127
                                         : text_equal(address_format(address).text, "::1");
}

/* E2B's clients turn to E2B's own cloud if they are given no domain, so there always is one. Every name under
 * "localhost" means loopback, and none under "invalid" means anything. */
static bool choose_domain(struct arena *arena, const struct serve_flags *flags, const struct endpoint *place,
                          const char **domain, struct error *err)
{
    const bool direct = !flags->behind_proxy && !(flags->tls_certificate && place->port == HTTPS_PORT);
    const bool local = is_loopback(&place->address) && !flags->behind_proxy;
    char *port = arena_strdup(arena, flags->domain ? flags->domain : local ? "localhost" : NO_DOMAIN);
    const char *name = strsep(&port, ":");
    struct host_name host;

    if (!host_name_parse(name, strlen(name), &host) || (port && !port_parse(port, &(uint16_t){0}, err)))
        return fail(err, "--domain %s: expected NAME or NAME:PORT, such as sandboxes.example.com",
                    flags->domain);
    *domain = port     ? arena_format(arena, "%s:%s", host.text, port)
              : direct ? arena_format(arena, "%s:%u", host.text, place->port)
                       : arena_strdup(arena, host.text);
    return true;
}

static bool read_listen(struct arena *arena, const struct serve_flags *flags,
                        struct service_settings *settings, struct error *err)
{
    const bool tls = flags->tls_certificate || flags->tls_key;
    struct endpoint place;

    if (!flags->listen)
        return !(tls || flags->domain || flags->behind_proxy) ||
               fail(err, "--domain, --tls-cert, --tls-key and --behind-proxy need --listen");
    settings->listen = text_starts_with(flags->listen, "localhost:")
                           ? arena_format(arena, "127.0.0.1%s", strchr(flags->listen, ':'))
                           : flags->listen;
    if (!endpoint_parse(settings->listen, &place, err))
        return fail_within(err, "--listen %s", flags->listen);
    if (tls && !(flags->tls_certificate && flags->tls_key))
        return fail(err, "--tls-cert and --tls-key need each other");
    if (tls && flags->behind_proxy)
        return fail(err, "give either --tls-cert and --tls-key, or --behind-proxy");
    if (!tls && !flags->behind_proxy && !is_loopback(&place.address))
        return fail(err,
                    "--listen %s would send API keys over the network in the clear: give --tls-cert and "
                    "--tls-key, or --behind-proxy if a proxy in front does TLS, or listen on 127.0.0.1",
                    flags->listen);
    settings->behind_proxy = flags->behind_proxy;
    settings->tls_certificate = tls ? runtime_absolute(arena, flags->tls_certificate) : NULL;
    settings->tls_key = tls ? runtime_absolute(arena, flags->tls_key) : NULL;
    return choose_domain(arena, flags, &place, &settings->domain, err);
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
        .domain = NO_DOMAIN,
        .queue = flags->listen ? 1024 : 64,
        .timeout_ms = 30000,
    };

    if (!flag_quantity("concurrency", flags->concurrency, UNIT_COUNT, 1, MAX_AT_ONCE, &settings.concurrency,
                       err))
        return false;
    settings.per_tenant = settings.concurrency - settings.concurrency / 4;
    return flag_quantity("per-tenant", flags->per_tenant, UNIT_COUNT, 1, MAX_AT_ONCE, &settings.per_tenant,
                         err) &&
           flag_quantity("pool", flags->pool, UNIT_COUNT, 0, MAX_AT_ONCE, &settings.pool, err) &&
           flag_quantity("queue", flags->queue, UNIT_COUNT, 0, MAX_QUEUED, &settings.queue, err) &&
           flag_quantity("timeout", flags->timeout, UNIT_DURATION, 1, DAY_MS, &settings.timeout_ms, err) &&
           read_mode(flags->mode ? flags->mode : "600", &settings.socket_mode, err) &&
           read_listen(call->arena, flags, &settings, err) &&
           read_bases(call->arena, flags->bases, &settings.bases, err) &&
           handover_become(call->arena, "runcage-launcher", &service_settings_schema, &settings, err);
}

#define THIS struct serve_flags
static const struct flag flags[] = {
    FLAG(THIS, "socket", NULL, "PATH", "the Unix socket to listen on (default: the one from systemd)",
         socket),
    FLAG(THIS, "socket-mode", NULL, "MODE", "who may call (default: 600)", mode),
    FLAG(THIS, "listen", NULL, "ADDRESS:PORT", "also, or only, take API keys there, and answer E2B's API",
         listen),
    FLAG(THIS, "domain", NULL, "NAME", "PORT-ID.NAME leads to a sandbox's port (default: localhost)", domain),
    FLAG(THIS, "tls-cert", NULL, "FILE", "the certificate chain for --listen, in PEM", tls_certificate),
    FLAG(THIS, "tls-key", NULL, "FILE", "its private key, in PEM", tls_key),
    FLAG(THIS, "behind-proxy", NULL, NULL, "a proxy in front does TLS, so listen without it", behind_proxy),
    REPEATED_FLAG(THIS, "base", NULL, "NAME=DIR|IMAGE", "a base that a request may name", bases),
    FLAG(THIS, "pool", NULL, "N", "sandboxes kept ready for each base (default: 2)", pool),
    FLAG(THIS, "concurrency", NULL, "N", "executions and creations at once (default: two for each CPU)",
         concurrency),
    FLAG(THIS, "per-tenant", NULL, "N", "of those, for one tenant (default: three quarters)", per_tenant),
    FLAG(THIS, "queue", NULL, "N", "requests that may wait (default: 64; with --listen, 1024)", queue),
    FLAG(THIS, "timeout", NULL, "TIME", "to send a request, and to read a response (default: 30s)", timeout),
    {0},
};

const struct verb verb_serve = {
    .name = "serve",
    .operands = "",
    .summary = "offer sandboxes over HTTP: one for each posted command, or lasting ones by E2B's API",
    .flags = flags,
    .flags_size = sizeof(THIS),
    .takes_global_flags = true,
    .run = serve,
};
