/* Rules for namespaces, the network seal, sysctls and the sandbox's user IDs. */
#include "spec/enforce/rules.h"

#include "base/text.h"

#include <fnmatch.h>

/* A hostNetwork pod joins the host's network through its pause container, so the namespace's path looks like
 * any other pod's. The one sign is that the kubelet sets HOSTNAME to the node's name and not the pod's. */
static bool pod_has_node_name(const struct config *config, const struct process_config *process)
{
    const char *pod = pairs_find(config->annotations, "io.kubernetes.cri.sandbox-name");
    const char *hostname = environment_find(process->env, "HOSTNAME");

    return pod && hostname && !text_starts_with(pod, hostname);
}

/* Judges a namespace by its path alone. Only `explain` gets here, with a config from another host, because
 * `create` fails if a path does not open. */
static bool judge_unexamined(struct enforcement *e, const struct namespace_entry *entry, const char *type)
{
    if (fnmatch("*/docker/netns/default", entry->path, 0) == 0 ||
        text_starts_with(entry->path, "/proc/1/ns/") || text_starts_with(entry->path, "/proc/self/ns/"))
        return refuse(e, "enforce", "the %s namespace %s is the host's", type, entry->path);
    if (entry->type == NS_NETWORK && text_starts_with(entry->path, "/proc/") &&
        pod_has_node_name(e->config, e->process))
        return refuse(e, "enforce",
                      "the network namespace %s seems to be the host's: it could not be examined, but "
                      "HOSTNAME is not the pod's name, which is the mark of a hostNetwork pod",
                      entry->path);
    return true;
}

static bool judge_joined(struct enforcement *e, const struct namespace_entry *entry)
{
    const char *type = name_of(namespace_names, (int)entry->type);
    const enum namespace_user user = e->facts->namespaces[entry->type];

    if (user == USED_BY_HOST)
        return refuse(e, "enforce", "the %s namespace %s is the host's", type, entry->path);
    if (entry->type == NS_MOUNT)
        return refuse(e, "enforce", "the mount namespace %s cannot be given this container's own root",
                      entry->path);
    if (user == USED_BY_STRANGER)
        return refuse(e, "enforce",
                      "the %s namespace %s is in use by something that is not a runcage container with the "
                      "same profile and the same network rules",
                      type, entry->path);
    return user != USED_UNKNOWN || judge_unexamined(e, entry, type);
}

static void seal_network(struct enforcement *e)
{
    const struct network_settings *network = &e->profile->network;

    if (!e->plan->sealed && network->listen_is_dropped)
        decide(e, "dropped", "inbound ports", NULL, "network.listen",
               "only an engine's network can reach them");
    if (!e->plan->sealed)
        decide(e, "sealed", "network", NULL, "network.allow",
               network->allow.count > 0    ? "loopback, and what the profile allows through the gateway"
               : network->listen.count > 0 ? "loopback, and the ports of network.listen"
                                           : "loopback only");
    e->plan->sealed = true;
    e->plan->network = *network;
    e->plan->own_trust =
        network->allow.count > 0 && (network->ca_file || profile_has_header_secret(e->profile));
}

bool enforce_namespaces(struct enforcement *e)
{
    static const enum namespace_type required[] = {NS_NETWORK, NS_PID, NS_IPC, NS_UTS, NS_MOUNT};

    FOR_EACH_IN_ARRAY (type, required)
        if (!config_namespace(e->config, *type))
            return refuse(e, "enforce", "the bundle has no %s namespace, so it would use the host's",
                          name_of(namespace_names, (int)*type));
    FOR_EACH (entry, e->config->namespaces)
        if (entry->path && !judge_joined(e, entry))
            return false;

    /* Engines omit the cgroup namespace on cgroup v1, so its absence is mended and not refused. */
    if (!config_namespace(e->config, NS_CGROUP)) {
        LIST_DETACH(e->arena, e->config->namespaces);
        LIST_PUSH(e->arena, e->config->namespaces, (struct namespace_entry){NS_CGROUP, NULL});
        decide(e, "added", "namespace", "cgroup", "enforce", NULL);
    }
    seal_network(e);
    return true;
}

/* This is an allowlist. Routing, forwarding and neighbour settings are left out because they could undo the
 * seal. */
static bool sysctl_is_harmless(const char *key)
{
    static const char *const patterns[] = {
        "kernel.msg*",
        "kernel.sem",
        "kernel.shm*",
        "fs.mqueue.*",
        "kernel.domainname",
        "net.core.somaxconn",
        "net.unix.max_dgram_qlen",
        "net.ipv4.ping_group_range",
        "net.ipv4.ip_unprivileged_port_start",
        "net.ipv4.ip_local_port_range",
        "net.ipv4.ip_local_reserved_ports",
        "net.ipv4.tcp_keepalive_*",
        "net.ipv4.tcp_fin_timeout",
        "net.ipv4.tcp_syncookies",
        "net.ipv4.tcp_tw_reuse",

        "net.ipv4.tcp_max_syn_backlog",
        "net.ipv6.conf.*.disable_ipv6",
    };

    return strings_match(STRINGS_OF(patterns), key, FNM_PATHNAME);
}

bool enforce_sysctls(struct enforcement *e)
{
    FOR_EACH (sysctl, e->config->sysctl)
        if (!sysctl_is_harmless(sysctl->key))
            return refuse(e, "enforce", "sysctl %.200s could undo the seal or reach the host", sysctl->key);
    return true;
}

/* This only adds the user namespace. Its range of host IDs is allocated when the container is created. */
bool enforce_identity(struct enforcement *e)
{
    if (e->profile->identity != IDENTITY_UNIQUE || e->plan->unique_ids)
        return true;
    if (e->facts->rootless)
        return refuse(e, "identity", "only the host's root can hand out a unique range of IDs");
    if (config_namespace(e->config, NS_USER))
        return refuse(e, "identity",
                      "the bundle brings a user namespace, and the profile gives it a unique one");
    if (!config_makes_namespace(e->config, NS_PID))
        return refuse(e, "identity", "a container with a unique identity cannot join a pid namespace");
    LIST_DETACH(e->arena, e->config->namespaces);
    LIST_PUSH(e->arena, e->config->namespaces, (struct namespace_entry){NS_USER, NULL});
    e->plan->unique_ids = true;
    decide(e, "added", "namespace", "user", "identity", "with host IDs of this execution's own");
    return true;
}
