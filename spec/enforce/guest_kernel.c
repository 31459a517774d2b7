/* Rules for the back ends that bring their own kernel: gVisor and the microVM. */
#include "spec/enforce/rules.h"

#include "base/path.h"
#include "base/text.h"

#include <sys/stat.h>

static const char *guest_name(const struct enforcement *e)
{
    return e->plan->backend == BACKEND_GVISOR ? "gVisor" : "microVM";
}

bool check_guest_possible(struct enforcement *e)
{
    if (!config_makes_namespace(e->config, NS_PID))
        return refuse(e, "backend", "each container has a %s of its own, so none can join a pid namespace",
                      guest_name(e));
    FOR_EACH (mount, e->config->mounts) {
        const unsigned type = mount->options.bind ? e->facts->sources.items[mount->fact].self.type : 0;

        if (type != 0 && type != S_IFDIR && type != S_IFREG)
            return refuse(e, "backend",
                          "mount %.200s is a socket, a FIFO or a device, and a %s opens none of the host's",
                          mount->destination, guest_name(e));
    }
    return true;
}

/* The guest kernel makes its own /proc, /sys and terminals. If the host's were mounted too, they would still
 * be in the tree that the guest is served, merely covered. */
mount_list remove_kernel_mounts(struct enforcement *e)
{
    static const char *const kernel_types[] = {"proc", "sysfs", "devpts", "mqueue", "cgroup", "cgroup2"};
    mount_list kept = {0};
    mount_list kernels = {0};

    FOR_EACH (mount, e->config->mounts) {
        if (!mount->options.bind && strings_contain(STRINGS_OF(kernel_types), mount->type))
            LIST_PUSH(e->arena, kernels, *mount);
        else if (path_within(mount->destination, "/proc") || path_within(mount->destination, "/sys"))
            decide(e, "removed", "mount", mount->destination, "backend",
                   "the sandbox's kernel has its own /proc and /sys");
        else
            LIST_PUSH(e->arena, kept, *mount);
    }
    e->config->mounts = kept;
    return kernels;
}

void allow_kvm_device(struct enforcement *e)
{
    device_rule_list *rules = &e->config->resources.devices;

    LIST_DETACH(e->arena, *rules);
    LIST_PUSH(e->arena, *rules, (struct device_rule){true, S_IFCHR, SOME(10), SOME(232), "rw"});
}

void enforce_guest_labels(struct enforcement *e)
{
    struct process_config *process = e->process;

    if (plan_runs_on(e->plan) == BACKEND_NATIVE)
        return;
    if (!text_is_empty(process->apparmor_profile) || !text_is_empty(process->selinux_label))
        decide(e, "dropped", "security label", NULL, "backend",
               "the host's security modules do not reach into the sandbox's kernel");
    process->apparmor_profile = process->selinux_label = NULL;
}
