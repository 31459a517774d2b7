/* The runtime's command line: global flags, then a verb. */
#include "base/log.h"
#include "base/output.h"
#include "base/text.h"
#include "base/version.h"
#include "cmd/runcage/global_flags.h"
#include "libcontainer-c/linux/own_binary.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

static const struct verb *const verbs[] = {
    &verb_once,    &verb_sandbox, &verb_image,      &verb_create,  &verb_start,  &verb_run,
    &verb_exec,    &verb_state,   &verb_list,       &verb_ps,      &verb_events, &verb_pause,
    &verb_resume,  &verb_update,  &verb_kill,       &verb_delete,  &verb_spec,   &verb_features,
    &verb_explain, &verb_policy,  &verb_audit,      &verb_check,   &verb_gc,     &verb_serve,
    &verb_key,     &verb_mcp,     &verb_checkpoint, &verb_restore, NULL,
};

/* The word that selects the verb in its group. */
static const char *last_word(const struct verb *verb)
{
    const char *space = strrchr(verb->name, ' ');

    return space ? space + 1 : verb->name;
}

/* In these two, `group` is NULL for the program's own verbs. */
static void print_help(const struct verb *group, const struct flag *flags)
{
    if (group)
        printf("runcage %s: %s\n\nUsage: runcage %s VERB [ARGUMENTS]\n", group->name, group->summary,
               group->name);
    else
        printf("runcage is an OCI runtime for code that nobody trusts.\n\nUsage: runcage [OPTIONS] VERB "
               "[ARGUMENTS]\n");
    printf("\nVerbs:\n");
    for (const struct verb *const *verb = group ? group->verbs : verbs; *verb; verb++)
        printf("   %-10s %s\n", last_word(*verb), (*verb)->summary);
    if (group)
        return;
    printf("\nOptions:\n");
    flags_print(flags);
}

static const struct verb *find_verb(const struct verb *group, const char *name, struct error *err)
{
    for (const struct verb *const *verb = group ? group->verbs : verbs; *verb; verb++)
        if (text_equal(last_word(*verb), name))
            return *verb;
    fail(err, "unknown verb \"%s\" (see runcage %s%s--help)", name, group ? group->name : "",
         group ? " " : "");
    return NULL;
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

static bool check_operands(const struct verb *verb, string_list operands, struct error *err)
{
    if (operands.count >= verb->least_operands && operands.count <= verb->max_operands)
        return true;
    if (verb->max_operands == 0)
        return fail(err, "\"%s\" takes only flags, and \"%.80s\" is none (see runcage %s --help)", verb->name,
                    operands.items[0], verb->name);
    if (verb->max_operands == ANY_NUMBER)
        return fail(err, "\"%s\" requires a minimum of %zu argument(s): %s", verb->name, verb->least_operands,
                    verb->operands);
    if (verb->least_operands == verb->max_operands)
        return fail(err, "\"%s\" requires exactly %zu argument(s): %s", verb->name, verb->least_operands,
                    verb->operands);
    return fail(err, "\"%s\" requires %zu to %zu arguments: %s", verb->name, verb->least_operands,
                verb->max_operands, verb->operands);
}

static bool call_verb(const struct verb *verb, string_list words, char *const *argv,
                      struct global_flags *globals, struct call *call, struct error *err)
{
    const struct flag *known = verb->list_flags ? verb->list_flags(call->arena)
                               : verb->flags    ? verb->flags
                                                : &(struct flag){0};
    size_t size = verb->flags_size;
    bool wants_help = false;

    if (verb->failure_status != 0)
        call->failure_status = verb->failure_status;
    if (verb->takes_global_flags)
        known = global_flags_append(call->arena, known, &size);

    void *flags = arena_alloc(call->arena, 1, size);
    call->flags = flags;
    if (verb->takes_anything && !strings_contain(words, "--help"))
        return verb->run(call, err);
    if (!flags_parse(call->arena, known, verb->flag_order, words, flags, &call->operands, &wants_help, err))
        return false;
    if (wants_help) {
        printf("runcage %s: %s\n\nUsage: runcage %s %s%s\n", verb->name, verb->summary, verb->name,
               known->name ? "[OPTIONS] " : "", verb->operands);
        if (known->name) {
            printf("\nOptions:\n");
            flags_print(known);
        }
        return true;
    }
    if (verb->takes_global_flags && (!global_flags_merge(globals, flags, verb->flags_size, err) ||
                                     !global_flags_apply(globals, argv[0], call, err)))
        return false;
    return check_operands(verb, call->operands, err) &&
           (!verb->enters_container || own_binary_protect(argv, err)) && verb->run(call, err);
}

static string_list without_first(string_list words)
{
    return (string_list){words.items + 1, words.count - 1, 0};
}

/* Takes the global flags that stand between a group's name and its verb from the front of `words`. */
static bool take_group_flags(struct arena *arena, string_list *words, struct global_flags *globals,
                             bool *wants_help, struct error *err)
{
    size_t size = 0;
    const struct flag *known = global_flags_append(arena, &(struct flag){0}, &size);
    void *values = arena_alloc(arena, 1, size);

    return flags_parse(arena, known, FLAGS_FIRST, *words, values, words, wants_help, err) &&
           global_flags_merge(globals, values, 0, err);
}

static bool dispatch(int argc, char **argv, struct call *call, struct error *err)
{
    const struct flag *known = global_flags_list(call->arena);
    struct global_flags flags = {0};
    string_list words = {0};
    bool wants_help = false;
    bool explains = false; /* the verb follows the word "help" */

    for (int i = 1; i < argc; i++)
        LIST_PUSH(call->arena, words, argv[i]);
    if (!check_process(err) ||
        !flags_parse(call->arena, known, FLAGS_FIRST, words, &flags, &words, &wants_help, err) ||
        !global_flags_apply(&flags, argc > 0 ? argv[0] : "", call, err))
        return false;
    if (flags.version)
        return printf("%s", "runcage version " RUNCAGE_VERSION "\ncommit: " RUNCAGE_COMMIT
                            "\nspec: " OCI_VERSION "\n") > 0 ||
               fail_errno(err, "write");

    for (const struct verb *group = NULL;;) {
        const bool help_verb = words.count > 0 && text_equal(words.items[0], "help");

        words = help_verb ? without_first(words) : words;
        explains |= help_verb;
        if (wants_help || words.count == 0) {
            print_help(group, known);
            return true;
        }

        const struct verb *verb = find_verb(group, words.items[0], err);
        words = without_first(words);
        if (!verb || (verb->verbs && !take_group_flags(call->arena, &words, &flags, &wants_help, err)))
            return false;
        if (!verb->verbs)
            return call_verb(verb, explains ? (string_list){(const char *[]){"--help"}, 1, 0} : words, argv,
                             &flags, call, err);
        group = verb;
    }
}

/* A user who has no session directory is led to root's, and "permission denied" alone would not say why. */
static bool is_for_lack_of_root(const struct call *call, const struct error *err)
{
    return err->code == EACCES && geteuid() != 0 &&
           (strstr(err->message, runtime_root(call->arena, &(struct runtime){0})) ||
            strstr(err->message, runtime_base(call->arena)));
}

/* A shell ends a loop or a script only if it got the SIGINT itself and its command died of it. So this does
 * what the terminal would have done, had the command run outside. */
static int leave(const struct call *call, int status)
{
    sigset_t interrupt;

    if (call->interrupt == INTERRUPT_NONE)
        return status;
    sigemptyset(&interrupt);
    sigaddset(&interrupt, SIGINT);
    kill(call->interrupt == INTERRUPT_RELAYED ? 0 : getpid(), SIGINT);
    sigprocmask(SIG_UNBLOCK, &interrupt, NULL);
    return status;
}

int main(int argc, char **argv)
{
    OWNED_ARENA arena = {0};
    struct call call = {.arena = &arena, .failure_status = 1};
    struct error err;

    if (output_open(&err) && dispatch(argc, argv, &call, &err) && output_flush(&err))
        return leave(&call, call.exit_status);
    if (is_for_lack_of_root(&call, &err))
        log_error(
            "this needs root, so use sudo (rootless use needs a login session, with its XDG_RUNTIME_DIR): %s",
            err.message);
    else
        log_error("%s", err.message);
    return leave(&call, call.failure_status);
}
