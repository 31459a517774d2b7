/* Seals a container's network namespace, and gives it that namespace's gateway: the one that is there, or a
 * new one. */
#include "libcontainer-c/sandbox/lifecycle.h"

#include "base/fd.h"
#include "base/log.h"
#include "libcontainer-c/linux/seal.h"
#include "libcontainer-c/linux/unix_socket.h"

#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>

#define RESOLVER_FILE "/etc/resolv.conf"

/* With nothing allowed, gVisor has no socket of the host's that a query could come from. */
static bool has_gateway(const struct sandbox_plan *plan)
{
    return plan->sealed &&
           (plan->network.allow.count > 0 || (plan->reports_denials && plan->backend == BACKEND_NATIVE));
}

/* A pause container is granted no secret, yet it is the one that starts its pod's supervisor. */
static bool find_secrets(const struct admission *admission, granted_list *secrets, struct error *err)
{
    struct sandbox_plan plan = admission->verdict.plan.sandbox;
    const bool unread = plan.idle;

    plan.idle = false;
    if (unread && !secrets_read(admission->arena, admission->profile, &plan, err))
        return false;
    *secrets = plan.secrets;
    return true;
}

/* Only the engine's: whoever can write the file decides where an allowed name leads. */
static int open_resolver_file(const struct admission *admission)
{
    const struct mount *mount = config_mount_at(&admission->verdict.plan.sandbox.config, RESOLVER_FILE);
    const bool bound = mount && mount->options.bind && mount_is_read_only(&mount->options);
    const int source = bound ? admission->handles.sources.items[mount->fact] : -1;
    struct stat status;

    return fstat(source, &status) == 0 && S_ISREG(status.st_mode) ? fcntl(source, F_DUPFD_CLOEXEC, 0) : -1;
}

static bool build_gateway_config(struct execution *execution, struct error *err)
{
    const struct admission *admission = &execution->admission;
    struct egress *egress = &execution->warden.egress;

    egress->gateway_config.resolver_file = open_resolver_file(admission);
    if (!find_secrets(admission, &egress->gateway_config.secrets, err) ||
        !gateway_config_build(admission->arena, admission->profile, &egress->gateway_config, err))
        return false;
    egress->certificate = gateway_config_certificate(&egress->gateway_config);
    return true;
}

static bool open_egress(struct execution *execution, int namespace, struct error *err)
{
    struct supervisor_id *supervisor = &execution->container.record.supervisor;
    struct stat identity;

    if (fstat(namespace, &identity) < 0)
        return fail_errno(err, "stat the network namespace");
    if (!egress_open(&execution->warden.egress, namespace, err))
        return false;
    if (execution->warden.egress.supervisor.pid > 0)
        *supervisor = (struct supervisor_id){execution->warden.egress.supervisor, identity.st_ino};
    return true;
}

/* A peer may be leaving just now, and if it is the last, its supervisor with it. */
static bool join_through(struct execution *execution, const char *id)
{
    struct container *container = &execution->container;
    OWNED_CONTAINER peer = CONTAINER(container->arena, container->root, id);
    struct error err;
    const int connection =
        store_open(&peer, &err) ? unix_connect(peer.directory, SUPERVISOR_SOCKET, &err) : -1;

    if (connection < 0 || !egress_join(&execution->warden.egress, connection, &err)) {
        log_debug("no keeper through container %s: %s", id, err.message);
        return false;
    }
    container->record.supervisor = peer.record.supervisor;
    execution->warden.egress.supervisor = peer.record.supervisor.process;
    return true;
}

static bool join_or_open(struct execution *execution, int namespace, struct error *err)
{
    FOR_EACH (id, execution->admission.supervisors_members)
        if (join_through(execution, *id))
            return true;
    return build_gateway_config(execution, err) && open_egress(execution, namespace, err);
}

static bool supply_trust(struct execution *execution, struct error *err)
{
    struct arena *arena = execution->container.arena;
    struct sandbox_plan *plan = &execution->admission.verdict.plan.sandbox;
    const char *roots = trust_roots_read(arena, &plan->network, err);

    if (!roots)
        return false;

    char *bundle = arena_format(arena, "%s%s", execution->warden.egress.certificate, roots);
    LIST_PUSH(
        arena, execution->launch.trust,
        (struct supplied_file){.path = TRUST_FILE, .mode = S_IFREG, .content = {bundle, strlen(bundle)}});
    plan_supply_later(arena, plan, TRUST_PLACE);
    return true;
}

/* Before the warden enters a systemd scope, which would take a pod's supervisor along when it stops. */
bool gateway_prepare(struct execution *execution, struct error *err)
{
    const struct sandbox_plan *plan = &execution->admission.verdict.plan.sandbox;
    const int joined = execution->admission.handles.namespaces[NS_NETWORK];
    struct egress *egress = &execution->warden.egress;

    if (!has_gateway(plan))
        return true;
    egress->arena = execution->container.arena;
    egress->provenance = &execution->container.record.provenance;
    if (plan->network.allow.count > 0) {
        egress->cgroup_fds = unix_listen(execution->container.directory, SUPERVISOR_SOCKET, SOCK_STREAM, err);
        if (egress->cgroup_fds < 0)
            return false;
    }
    return (joined >= 0 ? join_or_open(execution, joined, err) : build_gateway_config(execution, err)) &&
           (!plan->own_trust || supply_trust(execution, err));
}

static bool seal(const struct execution *execution, int namespace, struct error *err)
{
    const struct sandbox_plan *plan = &execution->admission.verdict.plan.sandbox;

    return namespace < 0 || !plan->sealed ||
           seal_apply(namespace, execution->container.record.provenance.execution, &plan->network, err);
}

/* While the admission holds its lock: another `create` would take the visitor for a stranger. */
bool network_seal_joined(struct execution *execution, struct error *err)
{
    return seal(execution, execution->admission.handles.namespaces[NS_NETWORK], err);
}

/* Before a hook or the caller is told the pid, by which they add interfaces. */
bool network_seal_new(struct execution *execution, struct error *err)
{
    const struct sandbox_plan *plan = &execution->admission.verdict.plan.sandbox;
    const int made = execution->sandbox.network;

    if (made < 0 && plan->sealed && config_makes_namespace(&plan->config, NS_NETWORK))
        return fail(err, "the new network namespace was not handed over to be sealed");
    return seal(execution, made, err);
}

bool gateway_attach(struct execution *execution, struct error *err)
{
    OWNED_FD namespace = fd_take(&execution->sandbox.network);

    return namespace < 0 || !has_gateway(&execution->admission.verdict.plan.sandbox) ||
           open_egress(execution, namespace, err);
}
