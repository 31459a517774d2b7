/* The command lines of QEMU and virtiofsd. Nothing of the bundle's is on them. Another VMM has to give the
 * guest the same: a serial port for the link, a virtiofs device, and perhaps a network device. */
#include "libcontainer-c/backend/microvm/microvm.h"

#include "base/text.h"

#include <inttypes.h>
#include <sched.h>
#include <sys/param.h>
#include <time.h>

enum { MAX_CPUS = 255, TSC_SAMPLE_NS = 5000000, TSC_TRIES = 8 };

#define WORDS(arena, list, ...) add_words(arena, list, (const char *const[]){__VA_ARGS__, NULL})

static void add_words(struct arena *arena, string_list *list, const char *const *words)
{
    for (; *words; words++)
        LIST_PUSH(arena, *list, *words);
}

static uint64_t read_tsc(void)
{
#ifdef __x86_64__
    return __builtin_ia32_rdtsc();
#else
    return 0;
#endif
}

struct tsc_sample {
    uint64_t ticks, ns;
};

/* The quickest of a few tries is the one that nothing interrupted. */
static struct tsc_sample sample_tsc(void)
{
    struct tsc_sample best = {0};
    uint64_t least = UINT64_MAX;

    for (int i = 0; i < TSC_TRIES; i++) {
        const uint64_t before = read_tsc();
        struct timespec now;

        clock_gettime(CLOCK_MONOTONIC_RAW, &now);

        const uint64_t took = read_tsc() - before;
        if (took < least)
            best = (struct tsc_sample){before + took / 2,
                                       (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec};
        least = MIN(least, took);
    }
    return best;
}

/* An emulated guest reads the host's counter, and hangs when it tries to find its rate by itself. */
static uint64_t measure_tsc_khz(void)
{
    const struct tsc_sample first = sample_tsc();

    nanosleep(&(struct timespec){.tv_nsec = TSC_SAMPLE_NS}, NULL);

    const struct tsc_sample second = sample_tsc();
    return (uint64_t)((double)(second.ticks - first.ticks) * 1e6 / (double)(second.ns - first.ns));
}

static uint64_t count_cpus(const struct sandbox_plan *plan)
{
    const uint64_t limit = plan->limits[LIMIT_CPUS];
    cpu_set_t allowed;
    const uint64_t there =
        sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? (uint64_t)CPU_COUNT(&allowed) : MAX_CPUS;

    return MIN(MIN(there, MAX_CPUS), limit == NO_LIMIT ? MAX_CPUS : howmany(limit, 1000));
}

/* What follows "--" is the argument of init. */
static const char *kernel_command_line(struct arena *arena, const struct microvm_plan *vm)
{
    return arena_format(
        arena,
        "console=ttyS0 quiet panic=-1 oops=panic reboot=t cryptomgr.notests audit=0 "
        "rcupdate.rcu_expedited=1%s -- microvm",
        vm->settings.accel == ACCEL_KVM
            ? ""
            : arena_format(arena, " mitigations=off tsc=reliable tsc_early_khz=%" PRIu64, measure_tsc_khz()));
}

/* Its sockets are made in the sealed namespace, so the seal and the gateway judge them as a workload's. */
static void add_network(struct arena *arena, const struct sandbox_plan *plan, string_list *words)
{
    const char *netdev = "user,id=net,ipv6=off,net=" GUEST_NETWORK ",host=" GUEST_ROUTER;

    FOR_EACH (port, plan->network.listen)
        netdev = arena_format(arena, "%s,hostfwd=tcp::%s-" GUEST_ADDRESS ":%s", netdev, *port, *port);
    WORDS(arena, words, "-netdev", netdev, "-device", "virtio-net-device,netdev=net");
}

string_list vmm_command(struct arena *arena, const struct sandbox_plan *plan)
{
    const struct microvm_plan *vm = &plan->microvm;
    const bool kvm = vm->settings.accel == ACCEL_KVM;
    string_list words = {0};

    WORDS(arena, &words, vm_files_qemu(), "-nodefaults", "-no-user-config", "-no-reboot");
    WORDS(arena, &words, "-display", "none", "-serial", "stdio");
    WORDS(arena, &words, "-sandbox",
          "on,obsolete=deny,elevateprivileges=deny,spawn=deny,resourcecontrol=deny");
    WORDS(arena, &words, "-machine", "microvm,pic=off,pit=off,rtc=on,memory-backend=ram");
    WORDS(arena, &words, "-accel", kvm ? "kvm" : "tcg,tb-size=64", "-cpu",
          kvm ? "host,-vmx,-svm" : "max,-la57,-svm");
    WORDS(arena, &words, "-smp", arena_format(arena, "%" PRIu64, count_cpus(plan)));
    WORDS(arena, &words, "-object",
          arena_format(arena, "memory-backend-memfd,id=ram,share=on,size=%" PRIu64, vm->ram));
    WORDS(arena, &words, "-kernel", arena_format(arena, "/proc/self/fd/%d", QEMU_KERNEL));
    WORDS(arena, &words, "-initrd", arena_format(arena, "/proc/self/fd/%d", QEMU_INITRD));
    WORDS(arena, &words, "-append", kernel_command_line(arena, vm));
    WORDS(arena, &words, "-global", "virtio-mmio.force-legacy=false");
    WORDS(arena, &words, "-chardev", arena_format(arena, "socket,id=link,fd=%d", QEMU_LINK));
    WORDS(arena, &words, "-device", "virtio-serial-device,max_ports=2", "-device",
          "virtserialport,chardev=link,nr=1");
    WORDS(arena, &words, "-chardev", arena_format(arena, "socket,id=files,fd=%d", QEMU_FILES));
    WORDS(arena, &words, "-device", "vhost-user-fs-device,chardev=files,tag=" TREE_TAG);
    if (vm->networked)
        add_network(arena, plan, &words);
    return words;
}

/* It changes its root to the tree, and loads a seccomp allow-list of its own. Without submounts, files
 * of two file systems would share inode numbers; with them, the guest's kernel heeds no access list. */
string_list file_server_command(struct arena *arena)
{
    string_list words = {0};

    WORDS(arena, &words, vm_files_virtiofsd(), arena_format(arena, "--fd=%d", VIRTIOFSD_LISTENER),
          "--rlimit-nofile=0");
    WORDS(arena, &words, "-o", arena_format(arena, "source=%s", JAIL_TREE), "-o", "sandbox=chroot", "-o",
          "modcaps=-mknod:-setfcap");
    WORDS(arena, &words, "-o", "cache=auto", "-o", "announce_submounts");

    /* The one in /usr/lib/qemu came with QEMU up to 7.2. The two agree on the options above, and not on this.
     */
    if (text_equal(vm_files_virtiofsd(), QEMUS_VIRTIOFSD))
        WORDS(arena, &words, "-o", "log_level=err");
    else
        WORDS(arena, &words, "--log-level=error");
    return words;
}
