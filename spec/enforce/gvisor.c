/* Rules for gVisor: what it cannot do as the bundle asks, and how its sandbox reaches the network. */
#include "spec/enforce/rules.h"

#include <linux/capability.h>

static bool check_possible(struct enforcement *e)
{
    const struct config *config = e->config;

    if (!check_guest_possible(e))
        return false;
    if (config->time_offsets.count > 0)
        return refuse(e, "backend", "gVisor has no time namespace for linux.timeOffsets");
    return !config->personality || config->personality->domain == 0 ||
           refuse(e, "backend", "gVisor has no linux.personality but LINUX");
}

/* When gVisor uses host sockets, the network sysctls of the namespace apply to them. Any other sysctl would
 * be set in the host kernel, where the workload never sees its effect. */
static void drop_ineffective_sysctls(struct enforcement *e)
{
    pair_list kept = {0};

    FOR_EACH (sysctl, e->config->sysctl) {
        if (e->plan->gvisor.host_sockets && sysctl_namespace(sysctl->key) == NS_NETWORK)
            LIST_PUSH(e->arena, kept, *sysctl);
        else
            decide(e, "dropped", "sysctl", sysctl->key, "backend", "gVisor's kernel has its own settings");
    }

    /* runsc binds ports for the workload but has no CAP_NET_BIND_SERVICE, so the low ports are opened to
     * all. */
    if (e->plan->gvisor.host_sockets &&
        (e->process->capabilities.effective & CAPABILITY(CAP_NET_BIND_SERVICE)))
        LIST_PUSH(e->arena, kept, (struct pair){"net.ipv4.ip_unprivileged_port_start", "0"});
    e->config->sysctl = kept;
}

/* gVisor does not know SCMP_ACT_LOG, and would kill the process at each call that is only to be logged. */
static void allow_what_is_logged(struct enforcement *e)
{
    if (!e->config->seccomp)
        return;

    struct seccomp_profile *copy = arena_alloc(e->arena, 1, sizeof *copy);
    *copy = *e->config->seccomp;
    LIST_DETACH(e->arena, copy->rules);
    if (copy->default_action == ACTION_LOG)
        copy->default_action = ACTION_ALLOW;
    FOR_EACH (rule, copy->rules)
        if (rule->action == ACTION_LOG)
            rule->action = ACTION_ALLOW;
    e->config->seccomp = copy;
}

static void choose_network(struct enforcement *e)
{
    const struct network_settings *network = &e->plan->network;
    const bool shared = !config_makes_namespace(e->config, NS_NETWORK) &&
                        (e->facts->namespaces[NS_NETWORK] == USED_BY_PEERS || config_pod(e->config).name);

    e->plan->gvisor.host_sockets = network->allow.count > 0 || network->listen.count > 0 || shared;
    if (e->plan->gvisor.host_sockets)
        decide(e, "set", "gVisor network", "host", "backend",
               arena_format(
                   e->arena,
                   "host sockets inside the sealed namespace, %s; this exposes more of the host's kernel",
                   shared ? "which other containers share" : "for what the profile allows"));
    else
        decide(e, "set", "gVisor network", "none", "backend",
               "loopback within gVisor, and no socket of the host's");
}

void enforce_gvisor_process(struct enforcement *e)
{
    struct process_config *process = e->process;

    if (e->plan->backend != BACKEND_GVISOR || e->plan->idle)
        return;
    if (process->capabilities.ambient)
        decide(e, "dropped", "ambient capabilities", NULL, "backend", "gVisor's kernel has none");
    process->capabilities.ambient = 0;
}

/* A pause container runs nothing of the workload's, so it needs no gVisor. */
bool enforce_gvisor(struct enforcement *e)
{
    if (e->plan->backend != BACKEND_GVISOR)
        return true;
    e->plan->gvisor = (struct gvisor_plan){.settings = e->profile->gvisor,
                                           .max_capabilities = e->profile->capabilities,
                                           .max_pids = e->profile->limits[LIMIT_PIDS],
                                           .pids = e->config->resources.pids};
    if (e->plan->idle)
        return true;
    if (!check_possible(e))
        return false;
    choose_network(e);
    remove_kernel_mounts(e);
    drop_ineffective_sysctls(e);
    allow_what_is_logged(e);
    if (e->profile->gvisor.platform == PLATFORM_KVM)
        allow_kvm_device(e);
    return true;
}

static uint64_t pids_or_none(struct maybe pids)
{
    return pids.set && pids.value >= 0 ? (uint64_t)pids.value : NO_LIMIT;
}

bool enforce_gvisor_update(struct enforcement *e)
{
    const struct maybe before = e->plan->gvisor.pids;

    e->plan->gvisor.pids = e->config->resources.pids;
    return plan_runs_on(e->plan) != BACKEND_GVISOR ||
           pids_or_none(e->plan->gvisor.pids) <= pids_or_none(before) ||
           refuse(e, "backend", "gVisor cannot raise the pids limit of processes that are running");
}
