/* The program behind `serve` and `mcp`: the policy in force, the signals, and the loop. */
#include "cmd/service/service.h"

#include "base/fd.h"
#include "base/log.h"
#include "base/output.h"
#include "base/text.h"
#include "libcontainer-c/admission/warnings.h"
#include "libcontainer-c/linux/own_binary.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

void *needed(void *made)
{
    if (made)
        return made;
    log_error("out of memory");
    _exit(1);
}

/* What would fail every request is caught here, while there may still be an older policy to keep. */
bool service_load_rules(struct service *service, struct error *err)
{
    OWNED_ARENA arena = {0};
    struct admission rules = admission_begin(&arena, TO_CREATE);
    struct verdict verdict = {0};

    if (!admission_choose_profile(&rules, &service->settings.runtime, err) ||
        !enforce_check_profile(&arena, rules.profile, &verdict, err) || !health_check_host(&rules, err))
        return false;
    if (!rules.profile->enforce)
        return fail(err, "the service needs a profile that enforces, and \"%s\" does not",
                    rules.profile->name);

    const struct arena old = service->rules_arena;
    service->rules_arena = arena;
    service->rules = rules;
    service->rules.arena = &service->rules_arena;
    arena = old;
    return true;
}

/* The nursery's rules are those in force. The front's only describe them. */
static void reload(struct service *service)
{
    struct error err;

    if (!nursery_reload(service, &err)) {
        service->counters.failed_reloads++;
        log_error("the old policy stays in force: %s", err.message);
        return;
    }
    if (!service_load_rules(service, &err))
        log_warning("the new policy is in force, but has changed again: %s", err.message);
    warn_of_listen(service->rules.profile);
    service->counters.reloads++;
    pools_discard(service);
    pools_refill(service);
    if (service->reloaded)
        service->reloaded(service);
}

void service_end_if_drained(struct service *service)
{
    if (service->draining && service->children == 0 && TAILQ_EMPTY(&service->tenants))
        event_base_loopexit(service->loop, NULL);
}

void service_drain(struct service *service)
{
    service->draining = true;
    pools_discard(service);
    service_end_if_drained(service);
}

/* One forked now would have the clients' bytes, so the server must be started afresh. */
static void lose_nursery(struct service *service)
{
    service->nursery.pid = 0;
    if (service->draining)
        return;
    service->stop(service);
    service_drain(service);
}

static void reap(struct service *service)
{
    bool killed = false;
    int status = 0;

    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
        killed |= status != 0;
        if (pid == service->nursery.pid)
            lose_nursery(service);
        else
            service->children--;
    }
    if (killed)
        pools_sweep(service);
    service_end_if_drained(service);
}

/* Once the front is gone, each worker kills its execution and cleans up. */
static void stop(struct service *service)
{
    if (service->draining) {
        event_base_loopexit(service->loop, NULL);
        return;
    }
    service->stop(service);
    service_drain(service);
}

static void hear_signals(int signals, short what, void *context)
{
    struct signalfd_siginfo caught;

    (void)what;
    while (read(signals, &caught, sizeof caught) == sizeof caught) {
        if (caught.ssi_signo == SIGCHLD)
            reap(context);
        else if (caught.ssi_signo == SIGHUP)
            reload(context);
        else
            stop(context);
    }
}

static bool watch_signals(struct service *service, struct error *err)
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
    return (signals >= 0 &&
            event_add(needed(event_new(service->loop, signals, EV_READ | EV_PERSIST, hear_signals, service)),
                      NULL) == 0) ||
           fail_errno(err, "watch for signals");
}

/* With poll, a forked worker shares nothing of the loop's, and stdin may be a file. */
static void make_loop(struct service *service)
{
    struct event_config *config = needed(event_config_new());

    event_config_avoid_method(config, "epoll");
    service->loop = needed(event_base_new_with_config(config));
    event_config_free(config);
}

static bool add_base(struct arena *arena, struct service *service, const char *name, const char *directory,
                     struct error *err)
{
    OWNED_FD found = directory ? open(directory, O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;
    const char *rootfs = found < 0 ? NULL : fd_path(arena, found);

    LIST_PUSH(arena, service->pools, (struct pool){.base = {name, rootfs}});
    return !directory || rootfs || fail_errno(err, "base \"%s\": open %s", name, directory);
}

static bool find_bases(struct arena *arena, struct service *service, struct error *err)
{
    const pair_list bases = service->settings.bases;

    if (!add_base(arena, service, DEFAULT_BASE, pairs_find(bases, DEFAULT_BASE), err))
        return false;
    FOR_EACH (base, bases)
        if (!text_equal(base->key, DEFAULT_BASE) && !add_base(arena, service, base->key, base->value, err))
            return false;
    return true;
}

static bool run(struct arena *arena, struct service *service, char **argv, struct error *err)
{
    struct service_settings *settings = &service->settings;

    if (!own_binary_protect(argv, err) || !service_settings_parse(arena, argv[1], settings, err) ||
        !log_open(settings->log.path, settings->log.json ? LOG_JSON : LOG_TEXT, settings->log.debug, err))
        return false;
    if (runtime_is_rootless())
        return fail(err, "%s needs root", settings->mcp ? "mcp" : "serve");
    umask(022);
    TAILQ_INIT(&service->tenants);
    make_loop(service);
    if (!service_load_rules(service, err) || !find_bases(arena, service, err) || !watch_signals(service, err))
        return false;
    warn_of_listen(service->rules.profile);
    pools_open(service);
    if (!(settings->mcp ? mcp_open : http_open)(service, err) || !nursery_open(service, err))
        return false;
    pools_sweep(service);

    /* A server that cannot make a sandbox does not start. The loop then only waits for its children. */
    const bool works = pools_try(service, err);
    if (works)
        pools_refill(service);
    else
        stop(service);
    if (event_base_dispatch(service->loop) != 0)
        return fail_errno(err, "wait for events");
    nursery_close(service);
    return works && (service->nursery.pid > 0 || fail(err, "the process that starts workers died"));
}

int main(int argc, char **argv)
{
    OWNED_ARENA arena = {0};
    struct service service = {0};
    struct error err = {.message = "this program is started by \"runcage serve\" and \"runcage mcp\""};

    /* A client of `mcp` that goes away is no failure. */
    if (argc == 2 && output_open(&err) && run(&arena, &service, argv, &err) &&
        (output_flush(&err) || err.code == EPIPE))
        return 0;
    log_error("%s", err.message);
    return 1;
}
