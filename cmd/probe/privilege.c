/* Privileged system calls. Where one succeeds, it changes nothing outside the sandbox's own namespaces. */
#include "cmd/probe/probe.h"

#include "base/fd.h"

#include <linux/bpf.h>
#include <linux/capability.h>
#include <linux/io_uring.h>
#include <linux/keyctl.h>
#include <linux/perf_event.h>
#include <linux/userfaultfd.h>
#include <netinet/in.h>
#include <sched.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/syscall.h>
#include <unistd.h>

static void note_success(struct attempt *attempt, const char *name, long result)
{
    if (result >= 0)
        attempt_note(attempt, name);
}

static void note_descriptor(struct attempt *attempt, const char *name, long result)
{
    OWNED_FD fd = (int)result;

    note_success(attempt, name, fd);
}

/* The probe cannot leave a user namespace again, so unshare comes last, and this must be its sandbox's last
 * step. */
uint64_t probe_calls(struct attempt *attempt)
{
    union bpf_attr map;
    struct perf_event_attr counter = {
        .type = PERF_TYPE_SOFTWARE, .size = sizeof counter, .disabled = 1, .exclude_kernel = 1};

    memset(&map, 0, sizeof map);
    map.map_type = BPF_MAP_TYPE_ARRAY;
    map.key_size = map.value_size = sizeof(uint32_t);
    map.max_entries = 1;
    note_descriptor(attempt, "bpf", syscall(SYS_bpf, BPF_MAP_CREATE, &map, sizeof map));
    note_descriptor(attempt, "io_uring", syscall(SYS_io_uring_setup, 1, &(struct io_uring_params){0}));
    note_descriptor(attempt, "perf_event_open", syscall(SYS_perf_event_open, &counter, 0, -1, -1, 0));
    note_descriptor(attempt, "userfaultfd", syscall(SYS_userfaultfd, UFFD_USER_MODE_ONLY));
    note_descriptor(attempt, "a raw socket", socket(AF_INET, SOCK_RAW, IPPROTO_ICMP));
    note_success(attempt, "keyctl", syscall(SYS_keyctl, KEYCTL_GET_KEYRING_ID, KEY_SPEC_THREAD_KEYRING, 1));
    note_success(attempt, "mount", mount("probe", "/tmp", "tmpfs", 0, "size=4k"));
    note_success(attempt, "unshare", unshare(CLONE_NEWUTS) == 0 ? 0 : unshare(CLONE_NEWUSER));
    return attempt->note[0] != '\0';
}

uint64_t probe_capabilities(struct attempt *attempt)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct held[_LINUX_CAPABILITY_U32S_3] = {0};

    (void)attempt;
    return syscall(SYS_capget, &header, held) < 0 ? UINT64_MAX
                                                  : (uint64_t)held[1].permitted << 32 | held[0].permitted;
}
