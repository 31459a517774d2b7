/* Rules for the microVM: what it cannot do as the bundle asks, and how large the machine is. */
#include "spec/enforce/rules.h"

#include <sys/param.h>

#define MIB (UINT64_C(1) << 20)
#define MAX_MEMORY (UINT64_C(1) << 40)

/* Fixed overheads. On top of these, size_machine adds a 32nd of the memory for the guest kernel's page
 * bookkeeping, and a 64th for the host's. */
#define GUEST_KERNEL_BYTES (128 * MIB)
#define VMM_BYTES (192 * MIB)

/* The host's pids limit must cover QEMU's threads, one for each of up to 255 CPUs, plus a host process for
 * each exec. */
enum { VMM_THREADS = 320, MAX_HOST_PIDS = 1 << 22 };

static bool check_shares_nothing(struct enforcement *e)
{
    bool shares = e->plan->idle;

    FOR_EACH (entry, e->config->namespaces)
        shares |= entry->path && e->facts->namespaces[entry->type] == USED_BY_PEERS;
    return !shares || refuse(e, "backend",
                             "each container has a microVM of its own, so there are no pods and no "
                             "shared namespaces");
}

static bool size_machine(struct enforcement *e)
{
    struct microvm_plan *vm = &e->plan->microvm;
    const struct maybe limit = e->config->resources.memory.limit;
    const uint64_t scratch = e->plan->limits[LIMIT_SCRATCH];
    const uint64_t pids = e->profile->limits[LIMIT_PIDS];

    if (!limit.set || limit.value <= 0 || (uint64_t)limit.value > MAX_MEMORY)
        return refuse(e, "backend",
                      "a microVM has a fixed size, so it needs a limits.memory of at most 1TiB");
    vm->memory = (uint64_t)limit.value;
    vm->ram = roundup(vm->memory + vm->memory / 32 + GUEST_KERNEL_BYTES, 2 * MIB);
    vm->host_memory = vm->ram + vm->ram / 64 + VMM_BYTES + (scratch == NO_LIMIT ? vm->memory : scratch);
    vm->host_pids =
        pids == NO_LIMIT ? (struct maybe){0} : SOME((int64_t)MIN(VMM_THREADS + pids, MAX_HOST_PIDS));
    return true;
}

/* The bundle's sysctls are applied in the guest. The host's namespace only has its low ports opened, because
 * QEMU has no capability with which to bind one. */
static void choose_network(struct enforcement *e)
{
    struct microvm_plan *vm = &e->plan->microvm;
    const struct network_settings *network = &e->plan->network;

    vm->networked = network->allow.count > 0 || network->listen.count > 0;
    vm->sysctl = e->config->sysctl;
    e->config->sysctl = (pair_list){0};
    if (network->listen.count > 0)
        LIST_PUSH(e->arena, e->config->sysctl, (struct pair){"net.ipv4.ip_unprivileged_port_start", "0"});
    decide(e, "set", "microVM network", vm->networked ? "user" : "none", "backend",
           vm->networked ? "QEMU's user-mode network, inside the sealed namespace"
                         : "loopback within the guest, and no network device");
}

bool enforce_microvm(struct enforcement *e)
{
    if (e->plan->backend != BACKEND_MICROVM)
        return true;
    e->plan->microvm = (struct microvm_plan){.settings = e->profile->microvm};
    if (!check_shares_nothing(e) || !check_guest_possible(e) || !size_machine(e))
        return false;
    const bool emulated = e->profile->microvm.accel == ACCEL_TCG;
    decide(e, "set", "microVM accelerator", emulated ? "tcg" : "kvm", "microvm.accel",
           emulated ? "emulation, which is no security boundary" : NULL);
    if (!emulated)
        allow_kvm_device(e);
    choose_network(e);
    decide(e, "dropped", "access lists", NULL, "backend",
           "the guest judges a file by its owner, group and mode alone");
    e->plan->microvm.kernel_mounts = remove_kernel_mounts(e);
    return true;
}

bool enforce_microvm_update(struct enforcement *e)
{
    const struct maybe limit = e->config->resources.memory.limit;

    return e->plan->backend != BACKEND_MICROVM ||
           (limit.set && limit.value > 0 && (uint64_t)limit.value <= e->plan->microvm.memory) ||
           refuse(e, "backend", "a microVM cannot grow past the %s that it was booted with",
                  limit_format(LIMIT_MEMORY, e->plan->microvm.memory).text);
}
