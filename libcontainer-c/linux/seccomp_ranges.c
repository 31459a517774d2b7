/* Finds the calls that a profile allows outright, and writes BPF that tests them by range. */
#include "libcontainer-c/linux/seccomp_ranges.h"

#include "base/fd.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <seccomp.h>

struct bit_set seccomp_ranges_select(const struct seccomp_profile *profile)
{
    struct bit_set allowed = {0};
    struct bit_set has_other_rule = {0};
    struct bit_set selected = {0};

    FOR_EACH (rule, profile->rules) {
        const bool allows_outright = rule->action == ACTION_ALLOW && rule->args.count == 0;

        FOR_EACH (name, rule->names) {
            const int call = seccomp_syscall_resolve_name(*name);

            if (call >= 0 && call < RANGED_CALLS)
                bit_set_add(allows_outright ? &allowed : &has_other_rule, (size_t)call);
        }
    }
    for (size_t call = 0; call < RANGED_CALLS; call++)
        if (bit_set_has(&allowed, call) && !bit_set_has(&has_other_rule, call))
            bit_set_add(&selected, call);
    return selected;
}

bool seccomp_ranges_write(int buffer, const struct bit_set *calls)
{
    const struct sock_filter load_number[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, arch)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, seccomp_arch_native(), 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SCMP_ACT_KILL_PROCESS),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
    };
    bool written = fd_write_all(buffer, load_number, sizeof load_number);

    for (uint32_t first = 0, end = 0; written && first < RANGED_CALLS; first = end + 1) {
        end = first;
        while (bit_set_has(calls, end))
            end++;

        const struct sock_filter allow_range[] = {
            BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, end, 2, 0),
            BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, first, 0, 1),
            BPF_STMT(BPF_RET | BPF_K, SCMP_ACT_ALLOW),
        };
        written = end == first || fd_write_all(buffer, allow_range, sizeof allow_range);
    }
    return written;
}
