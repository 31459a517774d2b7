#include "cmd/runcage/runsc_flags.h"

#include "base/text.h"

#define THIS struct runsc_words

static const struct flag understood[] = {
    FLAG(THIS, "platform", NULL, "NAME", "as runsc's; this and the next two also choose the gVisor back end",
         platform),
    FLAG(THIS, "network", NULL, "MODE",
         "as runsc's: none shuts what the profile allows; the others add nothing", network),
    FLAG(THIS, "debug-log", NULL, "PATH", "as runsc's", debug_log),
};

/* Each would loosen the sandbox, or is about what runcage does itself. */
static const char *const ignored[] = {
    "debug-log-format", "file-access", "file-access-mounts", "host-fifo",       "host-uds",
    "overlay2",         "panic-log",   "strace-syscalls",    "watchdog-action",
};
static const char *const ignored_switches[] = {
    "allow-flag-override",
    "alsologtostderr",
    "cpu-num-from-quota",
    "directfs",
    "fsgofer-host-uds",
    "ignore-cgroups",
    "log-packets",
    "net-raw",
    "oci-seccomp",
    "overlay",
    "strace",
};

const struct flag *with_runsc_flags(struct arena *arena, const struct flag *flags, size_t offset)
{
    LIST(struct flag) all = {0};

    for (; flags->name; flags++)
        LIST_PUSH(arena, all, *flags);

    const size_t own = all.count;
    FOR_EACH_IN_ARRAY (flag, understood)
        LIST_PUSH(arena, all, *flag);
    FOR_EACH_IN_ARRAY (name, ignored)
        LIST_PUSH(arena, all, (struct flag)FLAG(THIS, *name, NULL, "VALUE", NULL, ignored));
    FOR_EACH_IN_ARRAY (name, ignored_switches)
        LIST_PUSH(arena, all, (struct flag)FLAG(THIS, *name, NULL, NULL, NULL, ignored_switch));
    for (size_t i = own; i < all.count; i++)
        all.items[i].offset += offset;
    LIST_PUSH(arena, all, (struct flag){0});
    return all.items;
}

bool runsc_flags_read(const struct runsc_words *words, struct runsc_wishes *wishes, struct error *err)
{
    const struct name *platform = name_find(platform_names, words->platform ? words->platform : "default");

    if (!platform)
        return fail(err, "invalid value \"%s\" for --platform: use ptrace, systrap or kvm", words->platform);
    if (words->network && !text_equal(words->network, "none") && !text_equal(words->network, "sandbox") &&
        !text_equal(words->network, "host"))
        return fail(err, "invalid value \"%s\" for --network: use none, sandbox or host", words->network);
    wishes->gvisor |= words->platform || words->network || words->debug_log;
    wishes->platform = (enum gvisor_platform)platform->value;
    wishes->no_network = text_equal(words->network, "none");
    wishes->debug_log = words->debug_log;
    return true;
}
