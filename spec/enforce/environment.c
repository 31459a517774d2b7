/* Rules for the environment. A variable is kept if its name is allowed or its value is plain (see
 * plain_values.h), unless its value looks like a credential. */
#include "spec/enforce/rules.h"

#include "base/text.h"
#include "spec/enforce/plain_values.h"
#include "spec/secret_text.h"

#include <string.h>

enum { MAX_NAMES_SHOWN = 30 };

static bool is_allowed(struct enforcement *e, const char *name, const char *value)
{
    if (text_starts_with(name, "RUNCAGE_"))
        return false;
    return strings_match(e->profile->env_allow, name, 0) ||
           (e->profile->env_plain_values && is_plain_variable(e, name, value));
}

/* The kubelet adds variables like these for the API server and for each Service in the pod's namespace. */
static bool describes_service(const char *entry)
{
    static const char *const patterns[] = {
        "*_SERVICE_HOST=[0-9]*",   "*_SERVICE_HOST=f[cd]*:*", "*_SERVICE_PORT=[0-9]*",
        "*_SERVICE_PORT_*=[0-9]*", "*_PORT=tcp://*",          "*_PORT=udp://*",
        "*_PORT=sctp://*",         "*_PORT_[0-9]*_TCP[_=]*",  "*_PORT_[0-9]*_UDP[_=]*",
        "*_PORT_[0-9]*_SCTP[_=]*",
    };

    return strings_match(STRINGS_OF(patterns), entry, 0);
}

static void note_withheld(struct enforcement *e, string_list names)
{
    const size_t more = names.count > MAX_NAMES_SHOWN ? names.count - MAX_NAMES_SHOWN : 0;

    if (names.count == 0 || e->plan->idle)
        return;
    names.count -= more;
    LIST_PUSH(e->arena, e->verdict->plan.process.notices,
              arena_format(e->arena, "withheld the variable%s %s%s (env.allow)", names.count > 1 ? "s" : "",
                           strings_join(e->arena, names, ", "),
                           more > 0 ? arena_format(e->arena, " and %zu more", more) : ""));
}

void enforce_environment(struct enforcement *e)
{
    string_list kept = {0};
    string_list to_report = {0};
    const string_list dropped_before = e->verdict->plan.process.dropped_env;
    const string_list given = environment_without_repeats(e->arena, e->process->env);
    const bool from_podman = text_equal(environment_find(given, "container"), "podman");
    const bool from_kubelet = environment_find(given, "KUBERNETES_SERVICE_HOST") != NULL;

    LIST_DETACH(e->arena, e->verdict->plan.process.dropped_env);
    FOR_EACH (entry, given) {
        const size_t length = strcspn(*entry, "=");
        const char *name = arena_strndup(e->arena, *entry, length);
        const bool allowed = is_allowed(e, name, *entry + length + 1);

        if (allowed && !looks_like_credential(*entry + length + 1)) {
            LIST_PUSH(e->arena, kept, *entry);
            continue;
        }
        /* Dropped names are shown to the workload and kept in the audit log, so a name must not leak a secret
         * either. */
        if (looks_like_credential(name))
            name = "(hidden)";
        decide(e, "dropped", "env", name, "env.allow", allowed ? "its value looks like a credential" : NULL);
        if (!strings_contain(dropped_before, name))
            LIST_PUSH(e->arena, e->verdict->plan.process.dropped_env, name);
        else if (strings_contain(e->verdict->plan.process.created_env, *entry))
            continue;

        /* The user is not warned about variables that the engine adds to every container. */
        if (!(from_podman && (is_proxy_name(name) || text_equal(name, "container_uuid"))) &&
            !(from_kubelet && describes_service(*entry)))
            LIST_PUSH(e->arena, to_report, arena_format(e->arena, "%.60s", name));
    }
    e->process->env = kept;
    note_withheld(e, to_report);
}
