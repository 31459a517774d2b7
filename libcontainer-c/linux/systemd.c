/* Calls systemd's manager through libsystemd, which is loaded on first use. */
#include "libcontainer-c/linux/systemd.h"

#include "base/clock.h"
#include "base/number.h"
#include "base/path.h"
#include "base/text.h"
#include "libcontainer-c/linux/cgroup.h"
#include "libcontainer-c/linux/lazy_library.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <systemd/sd-bus.h>
#include <unistd.h>

#define MANAGER "org.freedesktop.systemd1", "/org/freedesktop/systemd1", "org.freedesktop.systemd1.Manager"
#define PROPERTY_PREFIX "org.systemd.property."
#define WARDEN_LEAF "warden"

enum { TIMEOUT_MS = 30000 };

/* clang-format off */
#define FUNCTIONS(X)                                                                              \
    X(sd_bus_open_system) X(sd_bus_open_user) X(sd_bus_flush_close_unref) X(sd_bus_error_free)    \
    X(sd_bus_message_new_method_call) X(sd_bus_message_append) X(sd_bus_message_open_container)   \
    X(sd_bus_message_close_container) X(sd_bus_message_unref) X(sd_bus_call) X(sd_bus_call_method)
/* clang-format on */

LAZY_LIBRARY(libsystemd, "libsystemd.so.0")

struct bus {
    struct libsystemd lib;
    sd_bus *connection;
    sd_bus_message *request;
    sd_bus_error error;
};

static void bus_close(struct bus *bus)
{
    if (!bus->connection)
        return;
    bus->lib.sd_bus_message_unref(bus->request);
    bus->lib.sd_bus_error_free(&bus->error);
    bus->lib.sd_bus_flush_close_unref(bus->connection);
}

#define OWNED_BUS CLEANUP(bus_close) struct bus

static bool bus_open(struct bus *bus, const struct scope *scope, struct error *err)
{
    if (!libsystemd_load(&bus->lib, err))
        return false;

    const int result =
        (scope->of_user ? bus->lib.sd_bus_open_user : bus->lib.sd_bus_open_system)(&bus->connection);
    return result >= 0 || fail(err, "cannot reach the %s systemd over D-Bus (%s)",
                               scope->of_user ? "user's" : "system's", strerror(-result));
}

static bool bus_failed_with(const struct bus *bus, const char *name)
{
    return bus->error.name && strstr(bus->error.name, name);
}

static bool check_call(const struct bus *bus, int result, const char *unit, struct error *err)
{
    return result >= 0 || fail(err, "systemd unit %s: %s", unit,
                               bus->error.message ? bus->error.message : strerror(-result));
}

bool scope_name(struct arena *arena, const char *cgroups_path, const char *id, bool of_user,
                struct scope *scope, const char **slice, struct error *err)
{
    char *rest = cgroups_path ? arena_strdup(arena, cgroups_path) : arena_format(arena, ":runcage:%s", id);

    *slice = strsep(&rest, ":");

    const char *prefix = strsep(&rest, ":");
    if (!rest || !*rest || strchr(rest, ':'))
        return fail(err,
                    "expected cgroupsPath to be of format \"slice:prefix:name\" for systemd cgroups, got "
                    "\"%s\" instead",
                    cgroups_path);
    if (strlen(rest) > strlen(".slice") && text_ends_with(rest, ".slice"))
        return fail(err, "linux.cgroupsPath: a container cannot be a systemd slice");
    if (!**slice)
        *slice = of_user ? "user.slice" : "system.slice";
    *scope = (struct scope){arena_format(arena, "%s%s%s.scope", prefix, *prefix ? "-" : "", rest), of_user};
    return true;
}

/* The values are in GVariant's text form, of which engines use numbers, booleans and strings. */
static int append_annotation(struct arena *arena, const struct bus *bus, const char *name, const char *value)
{
    static const struct pair number_types[] = {
        {"uint64 ", "t"}, {"int64 ", "x"}, {"uint32 ", "u"}, {"int32 ", "i"}, {"", "i"}};
    const size_t length = strlen(name);
    const struct pair *type = number_types;
    int64_t number = 0;

    if (text_equal(value, "true") || text_equal(value, "false"))
        return bus->lib.sd_bus_message_append(bus->request, "(sv)", name, "b", value[0] == 't');
    if (strlen(value) >= 2 && strchr("'\"", value[0]) && value[strlen(value) - 1] == value[0])
        return bus->lib.sd_bus_message_append(bus->request, "(sv)", name, "s",
                                              arena_strndup(arena, value + 1, strlen(value) - 2));
    while (!text_starts_with(value, type->key))
        type++;
    if (!number_parse_i64(value + strlen(type->key), &number))
        return -EINVAL;

    /* A property such as TimeoutStopSec is in seconds in unit files. On the bus it is named TimeoutStopUSec,
     * and is in microseconds. */
    if (length > 4 && text_equal(name + length - 3, "Sec") && name[length - 4] != 'U')
        return bus->lib.sd_bus_message_append(bus->request, "(sv)",
                                              arena_format(arena, "%.*sUSec", (int)length - 3, name), "t",
                                              (uint64_t)number * 1000000);
    if (strchr("tx", type->value[0]))
        return bus->lib.sd_bus_message_append(bus->request, "(sv)", name, type->value, number);
    return bus->lib.sd_bus_message_append(bus->request, "(sv)", name, type->value, (int32_t)number);
}

static bool compose_start(struct arena *arena, struct bus *bus, const struct scope *scope, const char *slice,
                          pair_list annotations, struct error *err)
{
    const struct libsystemd *lib = &bus->lib;

    if (lib->sd_bus_message_new_method_call(bus->connection, &bus->request, MANAGER, "StartTransientUnit") <
            0 ||
        lib->sd_bus_message_append(bus->request, "ss", scope->unit, "fail") < 0 ||
        lib->sd_bus_message_open_container(bus->request, 'a', "(sv)") < 0 ||
        lib->sd_bus_message_append(bus->request, "(sv)(sv)(sv)", "Description", "s", "runcage container",
                                   "Slice", "s", slice, "PIDs", "au", 1, (uint32_t)getpid()) < 0 ||
        lib->sd_bus_message_append(bus->request, "(sv)(sv)", "Delegate", "b", 1, "DefaultDependencies", "b",
                                   0) < 0 ||
        lib->sd_bus_message_append(bus->request, "(sv)(sv)", "CollectMode", "s", "inactive-or-failed",
                                   "TasksMax", "t", UINT64_MAX) < 0)
        return fail(err, "systemd unit %s: could not compose the request", scope->unit);
    FOR_EACH (annotation, annotations)
        if (text_starts_with(annotation->key, PROPERTY_PREFIX) &&
            append_annotation(arena, bus, annotation->key + strlen(PROPERTY_PREFIX), annotation->value) < 0)
            return fail(err, "annotation %s: expected a number, a boolean or a quoted string",
                        annotation->key);
    return (lib->sd_bus_message_close_container(bus->request) >= 0 &&
            lib->sd_bus_message_append(bus->request, "a(sa(sv))", 0) >= 0) ||
           fail(err, "systemd unit %s: could not compose the request", scope->unit);
}

/* The scope's cgroup path if the calling process is in it or beneath it, else NULL. */
static const char *own_scope_path(struct arena *arena, const struct scope *scope)
{
    const char *name = arena_format(arena, "/%s", scope->unit);
    struct bytes text;
    struct error err;

    if (!file_read(arena, AT_FDCWD, "/proc/self/cgroup", 1 << 20, &text, &err))
        return NULL;
    for (const char *line; (line = strsep(&text.data, "\n"));) {
        const char *path = strchr(line, '/');
        const char *found = path ? strstr(path, name) : NULL;

        if (found && (text_starts_with(line, "0::") || strstr(line, ":name=systemd:")) &&
            path_within(found, name))
            return arena_strndup(arena, path, (size_t)(found - path) + strlen(name));
    }
    return NULL;
}

bool scope_holds_caller(const struct scope *scope)
{
    OWNED_ARENA arena = {0};

    return own_scope_path(&arena, scope) != NULL;
}

static bool request_start(struct arena *arena, const struct scope *scope, const char *slice,
                          pair_list annotations, bool *name_taken, struct error *err)
{
    OWNED_BUS bus = {0};
    const bool started =
        bus_open(&bus, scope, err) && compose_start(arena, &bus, scope, slice, annotations, err) &&
        check_call(&bus, bus.lib.sd_bus_call(bus.connection, bus.request, 0, &bus.error, NULL), scope->unit,
                   err);

    *name_taken = bus_failed_with(&bus, "UnitExists");
    return started;
}

bool scope_start(struct arena *arena, const struct scope *scope, const char *slice, pair_list annotations,
                 const char **cgroup_path, struct error *err)
{
    /* The scope of an earlier run with this name disappears a moment after that run has returned, so a taken
     * name is retried briefly. */
    struct backoff backoff = {.deadline_ms = clock_now_ms() + 2000};
    bool name_taken = false;

    while (!request_start(arena, scope, slice, annotations, &name_taken, err))
        if (!name_taken || !backoff_wait(&backoff))
            return false;

    /* The request returns as soon as systemd has queued the job. The job has run once this process is in the
     * scope's cgroup. */
    backoff = (struct backoff){.deadline_ms = clock_now_ms() + TIMEOUT_MS};
    while (!scope_holds_caller(scope) && backoff_wait(&backoff))
        continue;

    const char *path = own_scope_path(arena, scope);
    if (!path)
        return fail(err, "systemd unit %s did not start in time", scope->unit);
    *cgroup_path = path_resolve(arena, path, "container");
    return cgroup_step_down(path, WARDEN_LEAF, err);
}

bool scope_join(const struct scope *scope, struct error *err)
{
    OWNED_BUS bus = {0};

    return bus_open(&bus, scope, err) &&
           check_call(&bus,
                      bus.lib.sd_bus_call_method(bus.connection, MANAGER, "AttachProcessesToUnit", &bus.error,
                                                 NULL, "ssau", scope->unit, "/" WARDEN_LEAF, 1,
                                                 (uint32_t)getpid()),
                      scope->unit, err);
}

static int call_on_unit(struct bus *bus, const char *method, const char *types, const char *unit)
{
    bus->lib.sd_bus_error_free(&bus->error);
    return bus->lib.sd_bus_call_method(bus->connection, MANAGER, method, &bus->error, NULL, types, unit,
                                       "replace");
}

bool scope_stop(const struct scope *scope, struct error *err)
{
    struct backoff backoff = {.deadline_ms = clock_now_ms() + TIMEOUT_MS};
    OWNED_BUS bus = {0};

    if (!bus_open(&bus, scope, err))
        return false;

    int result = call_on_unit(&bus, "StopUnit", "ss", scope->unit);
    while (result >= 0) {
        if (!backoff_wait(&backoff))
            return fail(err, "systemd unit %s did not stop in time", scope->unit);
        result = call_on_unit(&bus, "GetUnit", "s", scope->unit);
    }
    return bus_failed_with(&bus, "NoSuchUnit") || check_call(&bus, result, scope->unit, err);
}
