/* The launcher's start, its signals, and the policy in force. `runcage serve` and `runcage mcp` become it. */
#include "cmd/launcher/launcher.h"

#include "base/fd.h"
#include "base/needed.h"
#include "base/parts.h"
#include "base/text.h"
#include "libcontainer-c/admission/warnings.h"
#include "libcontainer-c/linux/cgroup.h"
#include "libcontainer-c/linux/own_binary.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MAX_LOOKUPS = 16, MAX_WAITING_LOOKUPS = 4096 };

/* What would fail every request is caught here, while there may still be an older policy to keep. */
static bool load_rules(struct launcher *launcher, struct error *err)
{
    OWNED_ARENA arena = {0};
    struct admission rules = admission_begin(&arena, TO_CREATE);
    struct verdict verdict = {0};

    if (!admission_choose_profile(&rules, &launcher->settings.runtime, err) ||
        !enforce_check_profile(&arena, rules.profile, &verdict, err) || !health_check_host(&rules, err))
        return false;
    if (!rules.profile->enforce)
        return fail(err, "the service needs a profile that enforces, and \"%s\" does not",
                    rules.profile->name);

    const struct arena old = launcher->rules_arena;
    launcher->rules_arena = arena;
    launcher->rules = rules;
    launcher->rules.arena = &launcher->rules_arena;
    arena = old;
    return true;
}

/* A warden keeps the rules that it was forked under, so the pooled sandboxes are made anew. */
static void reload(struct launcher *launcher)
{
    struct error err;

    if (!load_rules(launcher, &err)) {
        launcher->counters.failed_reloads++;
        log_error("the old policy stays in force: %s", err.message);
        return;
    }
    warn_of_listen(launcher->rules.profile);
    launcher->counters.reloads++;
    pools_discard(launcher);
    pools_refill(launcher);
    api_tell_of_reload(launcher);
}

static void drain(struct launcher *launcher)
{
    if (launcher->draining)
        return;
    launcher->draining = true;
    api_stop(launcher);
    pools_discard(launcher);
}

/* The launcher can have children that it did not start: those of a shell that it replaced, or any orphan if
 * it is pid 1. */
static void reap(struct launcher *launcher)
{
    bool warden_killed = false;
    int status = 0;

    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
        for (size_t i = launcher->children.count; i-- > 0;)
            if (launcher->children.items[i] == pid)
                launcher->children.items[i] = launcher->children.items[--launcher->children.count];
        if (pid != launcher->api.pid)
            warden_killed |= status != 0;
        else if (!api_replace(launcher, status))
            drain(launcher);
    }
    if (warden_killed)
        pools_sweep(launcher);
}

/* A second request to stop ends the launcher at once. Each warden then kills its sandbox and cleans up. */
static void hear_signals(int signals, short what, void *context)
{
    struct launcher *launcher = context;
    struct signalfd_siginfo caught;

    (void)what;
    while (read(signals, &caught, sizeof caught) == sizeof caught) {
        if (caught.ssi_signo == SIGCHLD)
            reap(launcher);
        else if (caught.ssi_signo == SIGHUP)
            reload(launcher);
        else if (launcher->draining)
            event_base_loopbreak(launcher->loop);
        else
            drain(launcher);
    }
}

static bool watch_signals(struct launcher *launcher, struct error *err)
{
    static const int watched[] = {SIGCHLD, SIGHUP, SIGINT, SIGTERM};
    sigset_t held;

    sigemptyset(&held);
    FOR_EACH_IN_ARRAY (signal, watched)
        sigaddset(&held, *signal);
    sigprocmask(SIG_BLOCK, &held, NULL);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    sigaction(SIGPIPE, &(struct sigaction){.sa_handler = SIG_IGN}, NULL);

    const int signals = signalfd(-1, &held, SFD_CLOEXEC | SFD_NONBLOCK);
    return (signals >= 0 && event_add(needed(event_new(launcher->loop, signals, EV_READ | EV_PERSIST,
                                                       hear_signals, launcher)),
                                      NULL) == 0) ||
           fail_errno(err, "watch for signals");
}

static bool add_base(struct launcher *launcher, const char *name, const char *directory, struct error *err)
{
    if (directory && text_starts_with(directory, IMAGE_BASE)) {
        LIST_PUSH(launcher->arena, launcher->pools,
                  (struct pool){.base = {name, .image = directory + strlen(IMAGE_BASE)}});
        return true;
    }

    OWNED_FD found = directory ? open(directory, O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;
    const char *rootfs = found < 0 ? NULL : fd_path(launcher->arena, found);

    LIST_PUSH(launcher->arena, launcher->pools, (struct pool){.base = {name, .rootfs = rootfs}});
    return !directory || rootfs || fail_errno(err, "base \"%s\": open %s", name, directory);
}

static bool find_bases(struct launcher *launcher, struct error *err)
{
    const pair_list bases = launcher->settings.bases;

    if (!add_base(launcher, DEFAULT_BASE, pairs_find(bases, DEFAULT_BASE), err))
        return false;
    FOR_EACH (base, bases)
        if (!text_equal(base->key, DEFAULT_BASE) && !add_base(launcher, base->key, base->value, err))
            return false;
    return true;
}

static bool prepare(struct launcher *launcher, char **argv, struct error *err)
{
    struct service_settings *settings = &launcher->settings;

    if (!own_binary_protect(argv, err) ||
        !schema_parse(launcher->arena, "the settings", part_of_text(argv[1]), &service_settings_schema,
                      settings, err) ||
        !log_open(settings->log.path, settings->log.json ? LOG_JSON : LOG_TEXT, settings->log.debug, err))
        return false;
    if (runtime_is_rootless())
        return fail(err, "%s needs root", settings->mcp ? "mcp" : "serve");
    umask(022);
    fd_limit_raise();
    launcher->queue =
        (struct queue){settings->concurrency, settings->per_tenant, .max_queued = settings->queue};
    launcher->lookups = (struct queue){MAX_LOOKUPS, MAX_LOOKUPS / 2, .max_queued = MAX_WAITING_LOOKUPS};
    TAILQ_INIT(&launcher->queue.tenants);
    TAILQ_INIT(&launcher->lookups.tenants);
    TAILQ_INIT(&launcher->clients);
    launcher->is_systemd_unit = variable_names_own_pid("SYSTEMD_EXEC_PID");
    /* An epoll instance would be shared with every forked warden. With poll, there is nothing to share. */
    struct event_config *config = needed(event_config_new());
    event_config_avoid_method(config, "epoll");
    launcher->loop = needed(event_base_new_with_config(config));
    event_config_free(config);
    if (!load_rules(launcher, err) || !find_bases(launcher, err) || !watch_signals(launcher, err) ||
        !cgroup_use_delegated("launcher", err))
        return false;
    warn_of_listen(launcher->rules.profile);
    pools_open(launcher);
    return settings->mcp || api_listen(launcher, err);
}

static bool run(struct launcher *launcher, struct error *err)
{
    pools_sweep(launcher);

    /* A service that cannot make a sandbox does not start. The loop then only waits for its children. */
    const bool started = pools_try(launcher, err) && api_start(launcher, err);
    if (started)
        pools_refill(launcher);
    else
        drain(launcher);
    while (!(launcher->draining && launcher->children.count == 0) && !event_base_got_break(launcher->loop))
        if (event_base_loop(launcher->loop, EVLOOP_ONCE) != 0)
            return fail_errno(err, "wait for events");
    return started && (!*launcher->api.failure.message || fail(err, "%s", launcher->api.failure.message));
}

int main(int argc, char **argv)
{
    OWNED_ARENA arena = {0};
    struct launcher launcher = {.arena = &arena, .api.control = -1};
    struct error err = {.message = "this program is started by \"runcage serve\" and \"runcage mcp\""};

    if (argc == 2 && prepare(&launcher, argv, &err) && run(&launcher, &err))
        return 0;
    log_error("%s", err.message);
    return 1;
}
