#include "cmd/runcage/runsc_flags.h"

#include "base/text.h"

#define THIS struct runsc_words

static const struct flag understood[] = {
    FLAG(THIS, "platform", NULL, "NAME", "as runsc's; this and the next two also choose the gVisor back end",
         platform),
    FLAG(THIS, "network", NULL, "MODE",
         "as runsc's: none shuts what the profile allows; the others add nothing", network),
    FLAG(THIS, "debug-log", NULL, "PATH", "as runsc's", debug_log),
    MAYBE_SWITCH(THIS, "directfs", NULL, directfs),
};

/* A caller cannot change these: each would loosen the sandbox, or is about what runcage does itself. The
 * value is the one that describes what runcage does, or NULL if none always would. */
static const struct pair fixed[] = {
    {"debug-log-format", "text"}, {"file-access", NULL},     {"file-access-mounts", "shared"},
    {"host-fifo", "none"},        {"host-uds", "none"},      {"overlay2", "none"},
    {"panic-log", NULL},          {"strace-syscalls", NULL}, {"watchdog-action", "log"},
};
static const struct pair fixed_switches[] = {
    {"allow-flag-override", "false"},
    {"alsologtostderr", "false"},
    {"cpu-num-from-quota", NULL},
    {"fsgofer-host-uds", "false"},
    {"ignore-cgroups", "false"},
    {"log-packets", "false"},
    {"net-raw", "false"},
    {"oci-seccomp", "true"},
    {"overlay", "false"},
    {"strace", "false"},
};
_Static_assert(COUNT_OF(fixed) == FIXED_RUNSC_FLAGS && COUNT_OF(fixed_switches) == FIXED_RUNSC_SWITCHES,
               "each flag needs a place for its value");

const struct flag *with_runsc_flags(struct arena *arena, const struct flag *flags, size_t offset)
{
    LIST(struct flag) all = {0};

    for (; flags->name; flags++)
        LIST_PUSH(arena, all, *flags);

    const size_t own = all.count;
    FOR_EACH_IN_ARRAY (flag, understood)
        LIST_PUSH(arena, all, *flag);
    for (size_t i = 0; i < COUNT_OF(fixed); i++)
        LIST_PUSH(arena, all, (struct flag)FLAG(THIS, fixed[i].key, NULL, "VALUE", NULL, fixed[i]));
    for (size_t i = 0; i < COUNT_OF(fixed_switches); i++)
        LIST_PUSH(arena, all,
                  (struct flag)MAYBE_SWITCH(THIS, fixed_switches[i].key, NULL, fixed_switches[i]));
    for (size_t i = own; i < all.count; i++)
        all.items[i].offset += offset;
    LIST_PUSH(arena, all, (struct flag){0});
    return all.items;
}

static void note_if_ignored(struct arena *arena, const struct pair *flag, const char *given,
                            string_list *ignored)
{
    if (given && !text_equal(given, flag->value))
        LIST_PUSH(arena, *ignored, arena_format(arena, "--%s=%s", flag->key, given));
}

bool runsc_flags_read(struct arena *arena, const struct runsc_words *words, struct runsc_wishes *wishes,
                      struct error *err)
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
    wishes->directfs = words->directfs.set && words->directfs.value;
    wishes->no_directfs = words->directfs.set && !words->directfs.value;
    wishes->ignored = (string_list){0};
    for (size_t i = 0; i < COUNT_OF(fixed); i++)
        note_if_ignored(arena, &fixed[i], words->fixed[i], &wishes->ignored);
    for (size_t i = 0; i < COUNT_OF(fixed_switches); i++)
        if (words->fixed_switches[i].set)
            note_if_ignored(arena, &fixed_switches[i], words->fixed_switches[i].value ? "true" : "false",
                            &wishes->ignored);
    return true;
}
