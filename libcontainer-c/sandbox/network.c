/* Seals a container's network namespace, and gives it that namespace's gateway: the one that is there, or a
 * new one. */
#include "libcontainer-c/sandbox/internal.h"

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

/* A pause container is granted no secret, yet it starts its pod's gateway supervisor, which needs them. */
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

/* Only a read-only bind is used, because whoever can write the file decides where an allowed name leads. */
static int open_resolver_file(const struct admission *admission)
{
    const struct mount *mount = config_mount_at(&admission->verdict.plan.sandbox.config, RESOLVER_FILE);
    const bool bound = mount && mount->options.bind && mount_is_read_only(&mount->options);
    const int source = bound ? admission->handles.sources.items[mount->fact] : -1;
    struct stat status;

    return fstat(source, &status) == 0 && S_ISREG(status.st_mode) ? fcntl(source, F_DUPFD_CLOEXEC, 0) : -1;
}

static bool build_gateway_config(struct process *init, struct error *err)
{
    const struct admission *admission = &init->sandbox->admission;
    struct egress *egress = &init->warden.egress;

    egress->gateway_config.resolver_file = open_resolver_file(admission);
    if (!find_secrets(admission, &egress->gateway_config.secrets, err) ||
        !gateway_config_build(admission->arena, admission->profile, &egress->gateway_config, err))
        return false;
    egress->certificate = gateway_config_certificate(&egress->gateway_config);
    return true;
}

static bool open_egress(struct process *init, int namespace, struct error *err)
{
    struct supervisor_id *supervisor = &init->sandbox->container.record.supervisor;
    struct stat identity;

    if (fstat(namespace, &identity) < 0)
        return fail_errno(err, "stat the network namespace");
    if (!egress_open(&init->warden.egress, namespace, err))
        return false;
    if (init->warden.egress.supervisor.pid > 0)
        *supervisor = (struct supervisor_id){init->warden.egress.supervisor, identity.st_ino};
    return true;
}

/* A failure here is no error: the other container may be ending just now, and if it is the last in the
 * namespace, the gateway supervisor ends with it. */
static bool join_through(struct process *init, const char *id)
{
    struct container *container = &init->sandbox->container;
    OWNED_CONTAINER peer = CONTAINER(container->arena, container->root, id);
    struct error err;
    const int connection =
        store_open(&peer, &err) ? unix_connect(peer.directory, SUPERVISOR_SOCKET, &err) : -1;

    if (connection < 0 || !egress_join(&init->warden.egress, connection, &err)) {
        log_debug("no gateway supervisor through container %s: %s", id, err.message);
        return false;
    }
    container->record.supervisor = peer.record.supervisor;
    init->warden.egress.supervisor = peer.record.supervisor.process;
    return true;
}

static bool join_or_open(struct process *init, int namespace, struct error *err)
{
    FOR_EACH (id, init->sandbox->admission.supervisors_members)
        if (join_through(init, *id))
            return true;
    return build_gateway_config(init, err) && open_egress(init, namespace, err);
}

static bool supply_trust(struct process *init, struct error *err)
{
    struct arena *arena = init->sandbox->container.arena;
    const char *roots = trust_roots_read(arena, &init->sandbox->plan->network, err);

    if (!roots)
        return false;

    char *bundle = arena_format(arena, "%s%s", init->warden.egress.certificate, roots);
    LIST_PUSH(
        arena, init->launch.trust,
        (struct supplied_file){.path = TRUST_FILE, .mode = S_IFREG, .content = {bundle, strlen(bundle)}});
    return true;
}

/* This must come before the warden enters a systemd scope. A pod's gateway supervisor would otherwise be born
 * in that scope, and be killed when this one container stops. */
bool gateway_prepare(struct process *init, struct error *err)
{
    const struct sandbox_plan *plan = init->sandbox->plan;
    const int joined = init->sandbox->admission.handles.namespaces[NS_NETWORK];
    struct egress *egress = &init->warden.egress;

    if (!has_gateway(plan))
        return true;
    egress->arena = init->sandbox->container.arena;
    egress->provenance = init->provenance;
    if (plan->network.allow.count > 0) {
        egress->join_listener =
            unix_listen(init->sandbox->container.directory, SUPERVISOR_SOCKET, SOCK_STREAM, err);
        if (egress->join_listener < 0)
            return false;
    }
    return (joined >= 0 ? join_or_open(init, joined, err) : build_gateway_config(init, err)) &&
           (!plan->own_trust || supply_trust(init, err));
}

static bool seal(const struct process *init, int namespace, struct error *err)
{
    const struct sandbox_plan *plan = init->sandbox->plan;

    return namespace < 0 || !plan->sealed ||
           seal_apply(namespace, init->provenance->execution, &plan->network, err);
}

/* The warden enters the namespace to seal it, so this is done under the admission's lock. Another `create`
 * that saw the warden in there would refuse the namespace as being in use by a host process. */
bool network_seal_joined(struct process *init, struct error *err)
{
    return seal(init, init->sandbox->admission.handles.namespaces[NS_NETWORK], err);
}

/* This must come before a hook or the caller is told init's pid, by which they add interfaces. */
bool network_seal_new(struct process *init, struct error *err)
{
    const struct sandbox_plan *plan = init->sandbox->plan;
    const int made = init->child.network;

    if (made < 0 && plan->sealed && config_makes_namespace(&plan->config, NS_NETWORK))
        return fail(err, "the new network namespace was not handed over to be sealed");
    return seal(init, made, err);
}

bool gateway_attach(struct process *init, struct error *err)
{
    OWNED_FD namespace = fd_take(&init->child.network);

    return namespace < 0 || !has_gateway(init->sandbox->plan) || open_egress(init, namespace, err);
}
