/* The runtime's command line: global flags, then a verb. */
#include "base/fd.h"
#include "base/log.h"
#include "base/output.h"
#include "base/path.h"
#include "base/text.h"
#include "base/version.h"
#include "cmd/runcage/runsc_flags.h"
#include "cmd/runcage/verb.h"
#include "libcontainer-c/linux/own_binary.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

#define PROFILE_PREFIX "runcage-"

struct global_flags {
    struct runtime runtime;
    const char *log, *log_format, *rootless, *criu;
    struct runsc_words runsc;
    bool debug, version;
};

#define GLOBAL(...) FLAG(struct global_flags, __VA_ARGS__)

static const struct flag global_flags[] = {
    GLOBAL("policy", NULL, "FILE", "the policy (default: /etc/runcage/policy.json, if it exists)",
           runtime.policy),
    GLOBAL("profile", NULL, "NAME", "the profile (default: NAME if called as runcage-NAME, else \"default\")",
           runtime.profile),
    GLOBAL("root", NULL, "DIR", "where the state of containers is kept (default: /run/runcage)",
           runtime.root),
    GLOBAL("log", NULL, "FILE", "a file for messages; errors go to stderr as well", log),
    GLOBAL("log-format", NULL, "FORMAT", "text (default) or json", log_format),
    GLOBAL("debug", NULL, NULL, "log more", debug),
    GLOBAL("version", "v", NULL, "print the version", version),
    GLOBAL("systemd-cgroup", NULL, NULL,
           "have systemd make the cgroup; linux.cgroupsPath is SLICE:PREFIX:NAME", runtime.systemd_cgroup),
    GLOBAL("rootless", NULL, "MODE",
           "whether a plain container may run without a cgroup: true, false or auto", rootless),
    GLOBAL("criu", NULL, "PATH", NULL, criu),
    {0},
};

static const struct verb *const verbs[] = {
    &verb_once,  &verb_create, &verb_start,  &verb_run,      &verb_exec,       &verb_state,
    &verb_list,  &verb_ps,     &verb_events, &verb_pause,    &verb_resume,     &verb_update,
    &verb_kill,  &verb_delete, &verb_spec,   &verb_features, &verb_explain,    &verb_audit,
    &verb_check, &verb_gc,     &verb_serve,  &verb_mcp,      &verb_checkpoint, &verb_restore,
};

static void print_help(const struct flag *flags)
{
    printf("runcage is an OCI runtime for code that nobody trusts.\n\nUsage: runcage [OPTIONS] VERB "
           "[ARGUMENTS]\n\nVerbs:\n");
    FOR_EACH_IN_ARRAY (verb, verbs)
        printf("   %-10s %s\n", (*verb)->name, (*verb)->summary);
    printf("\nOptions:\n");
    flags_print(flags);
}

static void print_verb_help(const struct verb *verb, const struct flag *flags)
{
    printf("runcage %s: %s\n\nUsage: runcage %s %s%s\n", verb->name, verb->summary, verb->name,
           flags->name ? "[OPTIONS] " : "", verb->operands);
    if (flags->name) {
        printf("\nOptions:\n");
        flags_print(flags);
    }
}

static const struct verb *find_verb(const char *name, struct error *err)
{
    FOR_EACH_IN_ARRAY (verb, verbs)
        if (text_equal((*verb)->name, name))
            return *verb;
    fail(err, "unknown verb \"%s\" (see runcage --help)", name);
    return NULL;
}

/* Engines cannot pass a flag to every call, but they do call the path that they were given. */
static bool choose_profile(const char *called_as, struct runtime *runtime, struct error *err)
{
    const char *name = path_leaf(called_as);
    const char *profile = text_starts_with(name, PROFILE_PREFIX) ? name + strlen(PROFILE_PREFIX) : NULL;

    if (profile && runtime->profile && !text_equal(profile, runtime->profile))
        return fail(err, "called as %s, but with --profile %s", name, runtime->profile);
    if (profile)
        runtime->profile = profile;
    runtime->runsc.gvisor |= text_equal(name, "runsc");
    return true;
}

static bool read_rootless(const char *mode, struct runtime *runtime, struct error *err)
{
    static const struct name modes[] = {{"auto", ROOTLESS_AUTO}, {"true", ROOTLESS_YES}, {"1", ROOTLESS_YES},
                                        {"false", ROOTLESS_NO},  {"0", ROOTLESS_NO},     {0}};
    const struct name *found = name_find(modes, mode ? mode : "auto");

    if (found)
        runtime->rootless = (enum rootless_mode)found->value;
    return found || fail(err, "invalid value \"%s\" for --rootless: use true, false or auto", mode);
}

static bool open_log(const struct global_flags *flags, struct error *err)
{
    const bool json = text_equal(flags->log_format, "json");

    if (flags->log_format && !json && !text_equal(flags->log_format, "text"))
        return fail(err, "invalid log-format: %s", flags->log_format);
    return log_open(flags->log, json ? LOG_JSON : LOG_TEXT, flags->debug, err);
}

/* A file that took the place of a closed standard descriptor would be handed to the workload. The
 * stand-in is read-only, so that output which is written to it fails and does not vanish. */
static bool check_process(struct error *err)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDONLY | O_NOCTTY) != fd)
            return fail_errno(err, "open /dev/null");
    return !getauxval(AT_SECURE) ||
           fail(err, "runcage must not be installed setuid or with file capabilities");
}

static bool check_operands(const struct verb *verb, size_t count, struct error *err)
{
    if (count >= verb->least_operands && count <= verb->most_operands)
        return true;
    if (verb->most_operands == ANY_NUMBER)
        return fail(err, "\"%s\" requires a minimum of %zu argument(s)", verb->name, verb->least_operands);
    if (verb->least_operands == verb->most_operands)
        return fail(err, "\"%s\" requires exactly %zu argument(s)", verb->name, verb->least_operands);
    return fail(err, "\"%s\" requires %zu to %zu arguments", verb->name, verb->least_operands,
                verb->most_operands);
}

static bool call_verb(const struct verb *verb, string_list words, char *const *argv, struct call *call,
                      struct error *err)
{
    const struct flag *known = verb->list_flags ? verb->list_flags(call->arena)
                               : verb->flags    ? verb->flags
                                                : &(struct flag){0};
    void *flags = arena_alloc(call->arena, 1, verb->flags_size);
    bool wants_help = false;

    call->flags = flags;
    if (verb->takes_anything && !strings_contain(words, "--help"))
        return verb->run(call, err);
    if (!flags_parse(call->arena, known, verb->most_operands == ANY_NUMBER ? FLAGS_FIRST : FLAGS_ANYWHERE,
                     words, flags, &call->operands, &wants_help, err))
        return false;
    if (wants_help) {
        print_verb_help(verb, known);
        return true;
    }
    if (!check_operands(verb, call->operands.count, err))
        return false;
    return (!verb->enters_container || own_binary_protect(argv, err)) && verb->run(call, err);
}

static bool dispatch(int argc, char **argv, struct call *call, struct error *err)
{
    const struct flag *known =
        with_runsc_flags(call->arena, global_flags, offsetof(struct global_flags, runsc));
    struct global_flags flags = {0};
    string_list words = {0};
    bool wants_help = false;

    for (int i = 1; i < argc; i++)
        LIST_PUSH(call->arena, words, argv[i]);
    if (!check_process(err) ||
        !flags_parse(call->arena, known, FLAGS_FIRST, words, &flags, &words, &wants_help, err) ||
        !open_log(&flags, err) || !read_rootless(flags.rootless, &flags.runtime, err) ||
        !runsc_flags_read(&flags.runsc, &flags.runtime.runsc, err) ||
        !choose_profile(argc > 0 ? argv[0] : "", &flags.runtime, err))
        return false;
    if (flags.version)
        return printf("%s", "runcage version " RUNCAGE_VERSION "\ncommit: " RUNCAGE_COMMIT
                            "\nspec: " OCI_VERSION "\n") > 0 ||
               fail_errno(err, "write");

    const bool help_verb = words.count > 0 && text_equal(words.items[0], "help");
    if (wants_help || words.count == (help_verb ? 1 : 0)) {
        print_help(known);
        return true;
    }
    const struct verb *verb = find_verb(words.items[help_verb], err);
    const string_list rest = help_verb ? (string_list){(const char *[]){"--help"}, 1, 0}
                                       : (string_list){words.items + 1, words.count - 1, 0};
    call->runtime = flags.runtime;
    call->log = (struct log_settings){flags.log, text_equal(flags.log_format, "json"), flags.debug};
    return verb && call_verb(verb, rest, argv, call, err);
}

int main(int argc, char **argv)
{
    OWNED_ARENA arena = {0};
    struct call call = {.arena = &arena, .failure_status = 1};
    struct error err;

    if (output_open(&err) && dispatch(argc, argv, &call, &err) && output_flush(&err))
        return call.exit_status;
    log_error("%s", err.message);
    return call.failure_status;
}
