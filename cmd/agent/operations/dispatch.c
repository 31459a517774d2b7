/* Reads an operation's words, runs it, and turns its failure into an exit status. */
#include "cmd/agent/operations/operations.h"

#include "base/number.h"
#include "base/path.h"
#include "base/text.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

enum { MAX_NANOSECONDS = 999999999, MAX_EXIT_STATUS = 255 };

static const struct kind {
    const char *name;
    bool (*run)(const struct operation *operation, struct error *err);
    size_t operands, paths; /* how many operands it has, and how many of the first ones are paths */
    const char *options[4];
} kinds[] = {
    {OPERATION_READ, operate_read, 1, 1, {0}},
    {OPERATION_WRITE, operate_write, 1, 1, {OPTION_MODE, OPTION_TIME, OPTION_METADATA}},
    {OPERATION_MKDIR, operate_mkdir, 1, 1, {OPTION_MODE, OPTION_TIME, OPTION_EXISTING}},
    {OPERATION_SYMLINK, operate_symlink, 2, 1, {OPTION_TIME}},
    {OPERATION_MOVE, operate_move, 2, 2, {0}},
    {OPERATION_REMOVE, operate_remove, 1, 1, {0}},
    {OPERATION_STAT, operate_stat, 1, 1, {0}},
    {OPERATION_LIST, operate_list, 2, 1, {0}},
    {OPERATION_WATCH, operate_watch, 1, 1, {OPTION_RECURSIVE, OPTION_ENTRIES, OPTION_NETWORK}},
    {OPERATION_CONNECT, operate_connect, 1, 0, {OPTION_ANNOUNCE, OPTION_HALF_CLOSE}},
    {OPERATION_RESTRAIN, operate_restrain, 0, 0, {0}},
};

static bool resolve(const struct operation *operation, const char **path, struct error *err)
{
    struct arena *arena = operation->arena;
    const char *given = *path;

    if (!*given)
        return fail_as(err, EINVAL, "the path is empty");
    if (text_equal(given, "~") || text_starts_with(given, "~/"))
        given = arena_format(arena, "%s%s", operation->user->home, given + 1);
    *path = path_clean(arena, path_resolve(arena, operation->user->directory, given));
    return strlen(*path) < PATH_MAX ||
           fail_as(err, ENAMETOOLONG, "the path is longer than %d bytes", PATH_MAX - 1);
}

static bool read_mode(const char *text, struct maybe *mode)
{
    mode->set = true;
    return number_parse_i64(text, &mode->value) && mode->value >= 0 && mode->value <= ALLPERMS;
}

static bool read_time(char *text, struct timespec *time)
{
    int64_t seconds = 0;
    uint64_t nanoseconds = 0;

    if (!number_parse_i64(strsep(&text, "."), &seconds) || !text || !number_parse_u64(text, &nanoseconds))
        return false;
    *time = (struct timespec){seconds, (long)nanoseconds};
    return nanoseconds <= MAX_NANOSECONDS;
}

static bool read_metadata(char *text, struct operation *operation)
{
    const char *key = strsep(&text, "=");

    LIST_PUSH(operation->arena, operation->metadata, (struct pair){key, text});
    return *key && text;
}

static bool read_option(const struct kind *kind, const char *word, struct operation *operation)
{
    const char *equals = strchr(word, '=');
    const char *name = equals ? arena_strndup(operation->arena, word, (size_t)(equals + 1 - word)) : word;
    char *value = arena_strdup(operation->arena, word + strlen(name));
    bool known = false;

    FOR_EACH_IN_ARRAY (option, kind->options)
        known |= text_equal(*option, name);
    if (!known)
        return false;
    if (text_equal(name, OPTION_MODE))
        return read_mode(value, &operation->mode);
    if (text_equal(name, OPTION_TIME))
        return read_time(value, &operation->modified);
    if (text_equal(name, OPTION_METADATA))
        return read_metadata(value, operation);
    operation->existing |= text_equal(name, OPTION_EXISTING);
    operation->recursive |= text_equal(name, OPTION_RECURSIVE);
    operation->entries |= text_equal(name, OPTION_ENTRIES);
    operation->network |= text_equal(name, OPTION_NETWORK);
    operation->announce |= text_equal(name, OPTION_ANNOUNCE);
    operation->half_close |= text_equal(name, OPTION_HALF_CLOSE);
    return true;
}

static bool run(struct operation *operation, string_list words, struct error *err)
{
    const struct kind *kind = NULL;

    FOR_EACH_IN_ARRAY (known, kinds)
        if (words.count > known->operands && text_equal(known->name, words.items[0]))
            kind = known;
    if (!kind)
        return fail_as(err, EINVAL, "there is no such operation");
    operation->path = kind->operands > 0 ? words.items[1] : NULL;
    operation->operand = kind->operands > 1 ? words.items[2] : NULL;
    for (size_t i = 1 + kind->operands; i < words.count; i++)
        if (!read_option(kind, words.items[i], operation))
            return fail_as(err, EINVAL, "%s does not take the option %.80s", kind->name, words.items[i]);
    return (kind->paths < 1 || resolve(operation, &operation->path, err)) &&
           (kind->paths < 2 || resolve(operation, &operation->operand, err)) && kind->run(operation, err);
}

int operation_main(struct arena *arena, string_list words, const struct operation_user *user)
{
    struct operation operation = {.arena = arena, .user = user, .modified.tv_nsec = UTIME_OMIT};
    struct error err = {0};

    /* These would end the operation without a word, where it can report EPIPE or EFBIG. */
    (void)signal(SIGPIPE, SIG_IGN);
    (void)signal(SIGXFSZ, SIG_IGN);
    umask(S_IWGRP | S_IWOTH);
    if (run(&operation, words, &err))
        return 0;
    text_make_printable(err.message);
    (void)dprintf(STDERR_FILENO, "%s\n", err.message);
    return err.code > 0 && err.code <= MAX_EXIT_STATUS ? err.code : EIO;
}
