/* Compiles a seccomp profile to BPF with libseccomp, and puts in front of it the rules that libseccomp cannot
 * express. */
#include "libcontainer-c/linux/seccomp.h"

#include "base/fd.h"
#include "base/text.h"
#include "base/version.h"
#include "libcontainer-c/linux/cache.h"
#include "libcontainer-c/linux/seccomp_ranges.h"

#include <ctype.h>
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <seccomp.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MAX_ARGUMENTS = 6, AS_BINARY_TREE = 2, MAX_PROGRAM_BYTES = BPF_MAXINSNS * sizeof(struct sock_filter) };

/* Part of the cache's key: raise it whenever this file would compile a profile differently. */
enum { COMPILER_REVISION = 4 };

static uint32_t action_value(enum filter_action action, struct maybe errno_ret)
{
    const uint32_t code = errno_ret.set ? (uint32_t)errno_ret.value : EPERM;
    const uint32_t values[] = {
        [ACTION_KILL_THREAD] = SCMP_ACT_KILL_THREAD,
        [ACTION_KILL_PROCESS] = SCMP_ACT_KILL_PROCESS,
        [ACTION_TRAP] = SCMP_ACT_TRAP,
        [ACTION_ERRNO] = SCMP_ACT_ERRNO(code),
        [ACTION_TRACE] = SCMP_ACT_TRACE(code),
        [ACTION_ALLOW] = SCMP_ACT_ALLOW,
        [ACTION_LOG] = SCMP_ACT_LOG,
        [ACTION_NOTIFY] = SCMP_ACT_NOTIFY,
    };

    return values[action];
}

static struct scmp_arg_cmp comparison_for(const struct seccomp_argument *argument)
{
    static const enum scmp_compare operators[] = {
        [COMPARE_NE] = SCMP_CMP_NE,
        [COMPARE_LT] = SCMP_CMP_LT,
        [COMPARE_LE] = SCMP_CMP_LE,
        [COMPARE_EQ] = SCMP_CMP_EQ,
        [COMPARE_GE] = SCMP_CMP_GE,
        [COMPARE_GT] = SCMP_CMP_GT,
        [COMPARE_MASKED_EQ] = SCMP_CMP_MASKED_EQ,
    };

    return (struct scmp_arg_cmp){argument->index, operators[argument->op], argument->value,
                                 argument->value_two};
}

static bool repeats_an_argument(const struct seccomp_rule *rule)
{
    unsigned seen = 0;

    FOR_EACH (argument, rule->args) {
        if (seen & 1U << argument->index)
            return true;
        seen |= 1U << argument->index;
    }
    return false;
}

/* Normally all of a rule's conditions must hold. If two test the same argument, libseccomp cannot combine
 * them, so as in runc each condition becomes a rule of its own. */
static int add_call(scmp_filter_ctx context, const struct seccomp_rule *rule, uint32_t action, int call)
{
    struct scmp_arg_cmp comparisons[MAX_ARGUMENTS];
    const bool any_one = repeats_an_argument(rule);
    unsigned count = 0;
    int result = 0;

    FOR_EACH (argument, rule->args) {
        comparisons[count] = comparison_for(argument);
        if (!any_one)
            count++;
        else if (result == 0)
            result = seccomp_rule_add_array(context, action, call, 1, comparisons);
    }
    return any_one ? result : seccomp_rule_add_array(context, action, call, count, comparisons);
}

/* Adds one rule of the profile to the filter, and increases `*added` by the number of calls that it added. */
static bool add_rule(scmp_filter_ctx context, const struct seccomp_rule *rule, uint32_t default_action,
                     const struct bit_set *in_ranges, size_t *added, struct error *err)
{
    const uint32_t action = action_value(rule->action, rule->errno_ret);

    FOR_EACH (name, rule->names) {
        const int call = seccomp_syscall_resolve_name(*name);

        /* Profiles list the calls of every architecture, so an unknown name is skipped. write_recent_rules
         * handles the calls that are merely newer than libseccomp. */
        if (action == default_action || call == __NR_SCMP_ERROR ||
            (call >= 0 && call < RANGED_CALLS && bit_set_has(in_ranges, (size_t)call)))
            continue;
        ++*added;
        errno = -add_call(context, rule, action, call);
        if (errno != 0)
            return fail_errno(err, "linux.seccomp: rule for %s", *name);
    }
    return true;
}

/* Returns 0 if libseccomp does not know the architecture. */
static uint32_t architecture_named(const char *name)
{
    static const char prefix[] = "SCMP_ARCH_";
    char lower[32] = "";

    if (text_starts_with(name, prefix))
        text_format(lower, sizeof lower, "%s", name + strlen(prefix));
    for (char *letter = lower; *letter; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    return seccomp_arch_resolve_name(lower);
}

string_list seccomp_architectures(struct arena *arena)
{
    static const char *const specified[] = {
        "AARCH64",  "ARM",         "LOONGARCH64", "M68K",     "MIPS", "MIPS64", "MIPS64N32", "MIPSEL",
        "MIPSEL64", "MIPSEL64N32", "PARISC",      "PARISC64", "PPC",  "PPC64",  "PPC64LE",   "RISCV64",
        "S390",     "S390X",       "SH",          "SHEB",     "X32",  "X86",    "X86_64",
    };
    string_list known = {0};

    FOR_EACH_IN_ARRAY (suffix, specified) {
        const char *name = arena_format(arena, "SCMP_ARCH_%s", *suffix);

        if (architecture_named(name) != 0)
            LIST_PUSH(arena, known, name);
    }
    return known;
}

const char *seccomp_library_version(struct arena *arena)
{
    const struct scmp_version *version = seccomp_version();

    return arena_format(arena, "%u.%u.%u", version->major, version->minor, version->micro);
}

static bool add_architecture(scmp_filter_ctx context, const char *name, struct error *err)
{
    const uint32_t architecture = architecture_named(name);

    if (architecture == 0)
        return fail(err, "linux.seccomp.architectures: unknown architecture \"%s\"", name);

    /* EDOM means an architecture of the other byte order, whose programs this machine cannot run anyway. */
    errno = -seccomp_arch_add(context, architecture);
    return errno == 0 || errno == EEXIST || errno == EDOM ||
           fail_errno(err, "linux.seccomp.architectures: %s", name);
}

/* x32's own calls and ARM's private ones have numbers from FIRST_APART up, which say nothing about how new a
 * call is. */
enum { X32_BIT = 0x40000000, FIRST_APART = 512 };

/* Makes a call that is newer than any the profile names fail with ENOSYS. The C library then falls back to an
 * older call, whereas the profile's default error would make it give up. Other calls go on to the rest of the
 * filter. */
static bool write_enosys_prefix(int buffer, const struct seccomp_profile *profile, uint32_t architecture)
{
    const bool x32 = architecture == SCMP_ARCH_X32;
    const uint32_t base = x32 ? X32_BIT : 0;
    uint32_t newest = 0;

    FOR_EACH (rule, profile->rules) {
        FOR_EACH (name, rule->names) {
            const int call = seccomp_syscall_resolve_name_arch(architecture, *name);

            if (call > 0 && (uint32_t)call - base < FIRST_APART && (uint32_t)call > newest)
                newest = (uint32_t)call;
        }
    }
    const struct sock_filter prefix[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, arch)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, x32 ? SCMP_ARCH_X86_64 : architecture, 0, 4),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JGT | BPF_K, newest, 0, 2),
        BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, base + (x32 ? FIRST_APART : 0xf0000), 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SCMP_ACT_ERRNO(ENOSYS)),
    };
    return newest == 0 || fd_write_all(buffer, prefix, sizeof prefix);
}

static bool write_enosys_prefixes(int buffer, const struct seccomp_profile *profile)
{
    const enum filter_action action = profile->default_action;

    if (action == ACTION_ALLOW || action == ACTION_LOG || action == ACTION_TRACE ||
        (action == ACTION_ERRNO && profile->default_errno_ret.value == ENOSYS))
        return true;
    FOR_EACH (name, profile->architectures)
        if (architecture_named(*name) != seccomp_arch_native() &&
            !write_enosys_prefix(buffer, profile, architecture_named(*name)))
            return false;
    return write_enosys_prefix(buffer, profile, seccomp_arch_native());
}

/* The number of a call that Linux has and this libseccomp does not know, or -1. Calls this recent have the
 * same number on every architecture. */
static int recent_call(const char *name)
{
    enum { FIRST_RECENT = 440 };
    static const char *const recent[] = {
        "process_madvise",
        "epoll_pwait2",
        "mount_setattr",
        "quotactl_fd",
        "landlock_create_ruleset",
        "landlock_add_rule",
        "landlock_restrict_self",
        "memfd_secret",
        "process_mrelease",
        "futex_waitv",
        "set_mempolicy_home_node",
        "cachestat",
        "fchmodat2",
        "map_shadow_stack",
        "futex_wake",
        "futex_wait",
        "futex_requeue",
        "statmount",
        "listmount",
        "lsm_get_self_attr",
        "lsm_set_self_attr",
        "lsm_list_modules",
        "mseal",
        "setxattrat",
        "getxattrat",
        "listxattrat",
        "removexattrat",
        "open_tree_attr",
        "file_getattr",
        "file_setattr",
        "listns",
    };

    FOR_EACH_IN_ARRAY (known, recent)
        if (text_equal(*known, name) && seccomp_syscall_resolve_name(name) == __NR_SCMP_ERROR)
            return FIRST_RECENT + (int)(known - recent);
    return -1;
}

static bool write_recent_rule(int buffer, uint32_t architecture, int call, uint32_t action)
{
    const bool x32 = architecture == SCMP_ARCH_X32;
    const struct sock_filter rule[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, arch)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, x32 ? SCMP_ARCH_X86_64 : architecture, 0, 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, (uint32_t)call | (x32 ? X32_BIT : 0), 0, 1),
        BPF_STMT(BPF_RET | BPF_K, action),
    };

    return fd_write_all(buffer, rule, sizeof rule);
}

/* libseccomp cannot translate a call that it does not know to other architectures, so rules for such calls
 * are written by hand in front of its program. Without them an allowed call would be denied, and a denied
 * call might be allowed. */
static bool write_recent_rules(int buffer, const struct seccomp_profile *profile, uint32_t default_action,
                               struct error *err)
{
    FOR_EACH (rule, profile->rules) {
        const uint32_t action = action_value(rule->action, rule->errno_ret);

        FOR_EACH (name, rule->names) {
            const int call = action == default_action ? -1 : recent_call(*name);

            if (call < 0)
                continue;
            if (rule->args.count > 0)
                return fail(err, "linux.seccomp: this libseccomp is too old to compare the arguments of %s",
                            *name);

            bool written = write_recent_rule(buffer, seccomp_arch_native(), call, action);
            FOR_EACH (other, profile->architectures)
                if (written && architecture_named(*other) != seccomp_arch_native())
                    written = write_recent_rule(buffer, architecture_named(*other), call, action);
            if (!written)
                return fail_errno(err, "linux.seccomp: rule for %s", *name);
        }
    }
    return true;
}

static void release_context(scmp_filter_ctx *context)
{
    if (*context)
        seccomp_release(*context);
}

static bool compile(struct arena *arena, const struct seccomp_profile *profile, struct bytes *program,
                    struct error *err)
{
    const uint32_t default_action = action_value(profile->default_action, profile->default_errno_ret);
    CLEANUP(release_context) scmp_filter_ctx context = seccomp_init(default_action);
    OWNED_FD buffer = memfd_create("seccomp", MFD_CLOEXEC);
    bool uses_ranges = profile->default_action != ACTION_ALLOW;
    size_t calls = 0;

    if (!context || seccomp_attr_set(context, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_KILL_PROCESS) < 0)
        return fail(err, "linux.seccomp: libseccomp rejects the default action");
    FOR_EACH (name, profile->architectures) {
        if (!add_architecture(context, *name, err))
            return false;
        uses_ranges &= architecture_named(*name) == seccomp_arch_native();
    }

    const struct bit_set in_ranges = uses_ranges ? seccomp_ranges_select(profile) : (struct bit_set){0};
    FOR_EACH (rule, profile->rules)
        if (!add_rule(context, rule, default_action, &in_ranges, &calls, err))
            return false;
    if (buffer < 0 || (uses_ranges && !seccomp_ranges_write(buffer, &in_ranges)))
        return fail_errno(err, "compile the seccomp filter");
    if (!write_recent_rules(buffer, profile, default_action, err))
        return false;

    /* libseccomp can lay a filter out as a binary tree, which the kernel loads about four times faster if the
     * filter is long. */
    errno = calls > 32 ? -seccomp_attr_set(context, SCMP_FLTATR_CTL_OPTIMIZE, AS_BINARY_TREE) : 0;
    if (errno != 0 || !write_enosys_prefixes(buffer, profile) ||
        (errno = -seccomp_export_bpf(context, buffer)) != 0 || lseek(buffer, 0, SEEK_SET) < 0)
        return fail_errno(err, "compile the seccomp filter");
    return file_read_fd(arena, buffer, "the compiled seccomp filter", MAX_PROGRAM_BYTES, program, err);
}

/* Hashes everything that the compiled program depends on: the whole profile, and the versions of this file,
 * of runcage and of libseccomp. */
static struct digest cache_key(const struct seccomp_profile *profile)
{
    OWNED_ARENA arena = {0};
    struct hasher hasher = hasher_begin();

    hasher_add_text(&hasher, schema_format(&arena, &seccomp_profile_schema, profile).data);
    hasher_add_text(&hasher, arena_format(&arena, "%d " RUNCAGE_VERSION " %s %x", COMPILER_REVISION,
                                          seccomp_library_version(&arena), seccomp_arch_native()));
    return hasher_end(&hasher);
}

bool filter_prepare(struct arena *arena, const struct seccomp_profile *profile, const char *cache,
                    struct filter *filter, struct error *err)
{
    const struct digest key = cache_key(profile);

    /* TSYNC is dropped: the process has a single thread when the filter is loaded, so there are no others to
     * synchronise. */
    *filter = (struct filter){0};
    FOR_EACH (flag, profile->flags)
        filter->flags |= (unsigned)*flag & ~(unsigned)SECCOMP_FILTER_FLAG_TSYNC;
    if (seccomp_profile_notifies(profile))
        filter->flags |= SECCOMP_FILTER_FLAG_NEW_LISTENER;
    else
        filter->flags &= ~(unsigned)FILTER_FLAG_WAIT_KILLABLE;
    if (cache_get(arena, cache, &key, &filter->program))
        return true;
    if (!compile(arena, profile, &filter->program, err))
        return false;
    cache_put(cache, &key, filter->program);
    return true;
}
