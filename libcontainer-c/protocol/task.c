#include "libcontainer-c/protocol/task.h"

#include "base/parts.h"
#include "base/text.h"
#include "spec/limit_names.h"

#include <limits.h>
#include <string.h>
#include <sys/stat.h>

/* The kernel starts no program with a longer argument or variable. */
enum { MAX_WORD_BYTES = 131071 };
enum { MAX_WORDS = 4096, MAX_FILES = 1024, MAX_PATH_BYTES = 1024, MAX_DEPTH = 32 };

static bool add_word(struct arena *arena, string_list *words, const char *word, struct error *err)
{
    LIST_PUSH(arena, *words, word);
    if (words->count > MAX_WORDS)
        return fail(err, "there are more than %d entries", MAX_WORDS);
    return strlen(word) <= MAX_WORD_BYTES ||
           fail(err, "is longer than %d bytes (send it as a file)", MAX_WORD_BYTES);
}

bool task_add_argument(struct arena *arena, struct task *task, const char *argument, struct error *err)
{
    return (task->args.count > 0 || *argument || fail(err, "names no program")) &&
           add_word(arena, &task->args, argument, err);
}

bool task_add_variable(struct arena *arena, struct task *task, struct pair variable, struct error *err)
{
    if (!*variable.key || strchr(variable.key, '='))
        return fail(err, "is no name for a variable");
    if (text_starts_with(variable.key, "RUNCAGE_"))
        return fail(err, "starts with RUNCAGE_, which is kept for runcage's own variables");
    return add_word(arena, &task->env, arena_format(arena, "%s=%s", variable.key, variable.value), err);
}

/* Whether the limit is within the profile's is for `enforce` to say. */
bool task_add_limit(struct arena *arena, struct task *task, struct pair limit, struct error *err)
{
    uint64_t value = 0;

    if (limit_from_name(limit.key) == LIMITS)
        return fail(err, "unknown key (%s)", limit_advice(arena, limit.key));
    if (pairs_find(task->limits, limit.key))
        return fail(err, "is given twice");
    LIST_PUSH(arena, task->limits, limit);
    return limit_parse(limit_from_name(limit.key), limit.value, &value, err);
}

static bool is_plain_path(struct arena *arena, const char *path)
{
    if (strlen(path) > MAX_PATH_BYTES || !text_is_printable(path))
        return false;

    char *rest = arena_strdup(arena, path);
    unsigned depth = 0;
    for (const char *name; (name = strsep(&rest, "/"));)
        if (++depth > MAX_DEPTH || !*name || text_equal(name, ".") || text_equal(name, "..") ||
            strlen(name) > NAME_MAX)
            return false;
    return true;
}

/* The directory that holds the entry is added first, unless the task has it already. */
static bool add_entry(struct arena *arena, struct task *task, struct supplied_file entry, struct error *err)
{
    const char *slash = strrchr(entry.path, '/');

    FOR_EACH (earlier, task->files)
        if (text_equal(earlier->path, entry.path))
            return (S_ISDIR(earlier->mode) && S_ISDIR(entry.mode)) ||
                   fail(err, "the name %.200s is taken", entry.path);
    if (slash) {
        const char *directory = arena_strndup(arena, entry.path, (size_t)(slash - entry.path));

        if (!add_entry(arena, task, (struct supplied_file){.path = directory, .mode = S_IFDIR}, err))
            return false;
    }
    LIST_PUSH(arena, task->files, entry);
    return task->files.count <= MAX_FILES || fail(err, "there are more than %d files and folders", MAX_FILES);
}

/* A warden makes these files as root, so a name must not lead out of the directory of inputs. */
bool task_add_file(struct arena *arena, struct task *task, const char *path, struct bytes content,
                   struct error *err)
{
    if (!is_plain_path(arena, path))
        return fail(err, "a name must be a printable relative path, without \".\" or \"..\"");
    return add_entry(arena, task, (struct supplied_file){.path = path, .mode = S_IFREG, .content = content},
                     err);
}

/* A packed task is its standard input, followed by three parts for each item: a tag, a name and a value. */
enum item_tag { ARGUMENT = 'a', VARIABLE = 'v', LIMIT = 'l', INPUT_FILE = 'f' };

static void pack_item(struct arena *arena, part_list *parts, enum item_tag tag, const char *name,
                      struct bytes value)
{
    LIST_PUSH(arena, *parts, part_of_text(arena_format(arena, "%c", tag)));
    LIST_PUSH(arena, *parts, part_of_text(name));
    LIST_PUSH(arena, *parts, value);
}

struct bytes task_pack(struct arena *arena, const struct task *task)
{
    part_list parts = {0};

    LIST_PUSH(arena, parts, task->input);
    FOR_EACH (argument, task->args)
        pack_item(arena, &parts, ARGUMENT, "", part_of_text(*argument));
    FOR_EACH (variable, task->env) {
        char *value = arena_strdup(arena, *variable);
        const char *name = strsep(&value, "=");

        pack_item(arena, &parts, VARIABLE, name, part_of_text(value));
    }
    FOR_EACH (limit, task->limits)
        pack_item(arena, &parts, LIMIT, limit->key, part_of_text(limit->value));
    FOR_EACH (file, task->files)
        if (S_ISREG(file->mode))
            pack_item(arena, &parts, INPUT_FILE, file->path, file->content);
    return parts_pack(arena, parts);
}

static bool unpack_item(struct arena *arena, const struct bytes item[3], struct task *task, struct error *err)
{
    const struct pair pair = {item[1].data, item[2].data};

    switch (*item[0].data) {
    case ARGUMENT:
        return task_add_argument(arena, task, pair.value, err);
    case VARIABLE:
        return task_add_variable(arena, task, pair, err);
    case LIMIT:
        return task_add_limit(arena, task, pair, err);
    case INPUT_FILE:
        return task_add_file(arena, task, pair.key, item[2], err);
    default:
        return fail(err, "a task has an unknown item");
    }
}

bool task_unpack(struct arena *arena, struct bytes packed, struct task *task, struct error *err)
{
    part_list parts;

    if (!parts_unpack(arena, packed, &parts, err))
        return false;
    if (parts.count % 3 != 1)
        return fail(err, "a task is cut short");
    *task = (struct task){.input = parts.items[0]};
    for (size_t i = 1; i < parts.count; i += 3)
        if (!unpack_item(arena, &parts.items[i], task, err))
            return false;
    return task->args.count > 0 || fail(err, "a task names no program");
}
