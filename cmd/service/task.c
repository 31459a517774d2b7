#include "cmd/service/task.h"

#include "base/parts.h"
#include "base/text.h"
#include "spec/limit_names.h"

#include <limits.h>
#include <nettle/base64.h>
#include <string.h>
#include <sys/stat.h>

/* The kernel starts no program with a longer argument or variable. */
enum { MAX_WORD_BYTES = 131071, MAX_WORDS = 4096, MAX_FILES = 1024, MAX_PATH_BYTES = 1024, MAX_DEPTH = 32 };

static bool is_absent(const struct json *value)
{
    return !value || value->type == JSON_NULL;
}

bool check_members(const struct json *object, const char *const *known, struct error *err)
{
    if (!json_expect(object, JSON_OBJECT, err))
        return false;
    for (const struct json *member = object->first; member; member = member->next) {
        struct nearest nearest = {.word = member->key};
        const char *const *name = known;

        while (*name && !text_equal(*name, member->key))
            name++;
        if (*name)
            continue;
        for (name = known; *name; name++)
            nearest_offer(&nearest, *name);
        return json_fail(member, err, "unknown key (did you mean \"%s\"?)", nearest.name);
    }
    return true;
}

static bool expect_at_most(const struct json *value, enum json_type type, size_t most, struct error *err)
{
    return json_expect(value, type, err) &&
           (value->count <= most || json_fail(value, err, "has more than %zu entries", most));
}

static bool add_word(struct arena *arena, const struct json *value, const char *word, string_list *words,
                     struct error *err)
{
    LIST_PUSH(arena, *words, word);
    return strlen(word) <= MAX_WORD_BYTES ||
           json_fail(value, err, "is longer than %d bytes (send it as a file)", MAX_WORD_BYTES);
}

static bool read_command(struct arena *arena, const struct json *root, struct task *task, struct error *err)
{
    const struct json *command = json_member(root, "command");

    if (is_absent(command))
        return json_fail(root, err, "\"command\" is missing");
    if (!expect_at_most(command, JSON_ARRAY, MAX_WORDS, err))
        return false;
    for (const struct json *arg = command->first; arg; arg = arg->next)
        if (!json_expect(arg, JSON_STRING, err) || !add_word(arena, arg, arg->text, &task->args, err))
            return false;
    return (task->args.count > 0 && *task->args.items[0]) || json_fail(command, err, "names no program");
}

static bool read_env(struct arena *arena, const struct json *env, struct task *task, struct error *err)
{
    if (is_absent(env))
        return true;
    if (!expect_at_most(env, JSON_OBJECT, MAX_WORDS, err))
        return false;
    for (const struct json *variable = env->first; variable; variable = variable->next) {
        if (!*variable->key || strchr(variable->key, '='))
            return json_fail(variable, err, "is no name for a variable");
        if (!json_expect(variable, JSON_STRING, err) ||
            !add_word(arena, variable, arena_format(arena, "%s=%s", variable->key, variable->text),
                      &task->env, err))
            return false;
    }
    return true;
}

/* Whether they are within the profile's is for `enforce` to say. */
static bool read_limits(struct arena *arena, const struct json *limits, struct task *task, struct error *err)
{
    if (is_absent(limits))
        return true;
    if (!json_expect(limits, JSON_OBJECT, err))
        return false;
    for (const struct json *limit = limits->first; limit; limit = limit->next) {
        struct error problem;
        uint64_t value = 0;

        if (limit_from_name(limit->key) == LIMITS)
            return json_fail(limit, err, "unknown key (%s)", limit_advice(arena, limit->key));
        if (limit->type != JSON_NUMBER && !json_expect(limit, JSON_STRING, err))
            return false;
        if (!limit_parse(limit_from_name(limit->key), limit->text, &value, &problem))
            return json_fail(limit, err, "%s", problem.message);
        LIST_PUSH(arena, task->limits, (struct pair){limit->key, limit->text});
    }
    return true;
}

bool task_read_input(const struct json *value, struct task *task, struct error *err)
{
    if (is_absent(value))
        return true;
    if (!json_expect(value, JSON_STRING, err))
        return false;
    task->input = part_of_text(value->text);
    return true;
}

static bool decode_base64(struct arena *arena, const struct json *value, struct bytes *bytes,
                          struct error *err)
{
    const size_t length = strlen(value->text);
    struct base64_decode_ctx decoder;

    /* Nettle 4 reads the length as the room that there is, before it stores what it used. */
    bytes->length = BASE64_DECODE_LENGTH(length);
    bytes->data = arena_alloc(arena, bytes->length + 1, 1);
    base64_decode_init(&decoder);
    return (base64_decode_update(&decoder, &bytes->length, (uint8_t *)bytes->data, length, value->text) &&
            base64_decode_final(&decoder)) ||
           json_fail(value, err, "is not base64");
}

static bool read_content(struct arena *arena, const struct json *file, struct bytes *content,
                         struct error *err)
{
    if (!check_members(file, (const char *const[]){"text", "base64", NULL}, err))
        return false;
    if (file->count != 1)
        return json_fail(file, err, "expected either \"text\" or \"base64\"");
    if (!json_expect(file->first, JSON_STRING, err))
        return false;
    *content = part_of_text(file->first->text);
    return text_equal(file->first->key, "text") || decode_base64(arena, file->first, content, err);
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

static const struct supplied_file *entry_at(const struct task *task, const char *path)
{
    FOR_EACH (entry, task->files)
        if (text_equal(entry->path, path))
            return entry;
    return NULL;
}

static bool add_entry(struct arena *arena, const struct json *file, struct supplied_file entry,
                      struct task *task, struct error *err)
{
    if (entry_at(task, entry.path))
        return json_fail(file, err, "the name %.200s is taken", entry.path);
    LIST_PUSH(arena, task->files, entry);
    return task->files.count <= MAX_FILES ||
           json_fail(file, err, "there are more than %d files and folders", MAX_FILES);
}

/* The deepest first, since most are there already: the front reads small requests, and nobody is served
 * meanwhile. */
static bool add_directories(struct arena *arena, const struct json *file, const char *path, struct task *task,
                            struct error *err)
{
    const char *slash = strrchr(path, '/');

    if (!slash)
        return true;

    const char *directory = arena_strndup(arena, path, (size_t)(slash - path));
    const struct supplied_file *earlier = entry_at(task, directory);
    return (earlier && S_ISDIR(earlier->mode)) ||
           (add_directories(arena, file, directory, task, err) &&
            add_entry(arena, file, (struct supplied_file){.path = directory, .mode = S_IFDIR}, task, err));
}

static bool read_file(struct arena *arena, const struct json *file, struct task *task, struct error *err)
{
    struct supplied_file entry = {.path = file->key, .mode = S_IFREG};

    if (!is_plain_path(arena, file->key))
        return json_fail(file, err, "a name must be a printable relative path, without \".\" or \"..\"");
    return add_directories(arena, file, file->key, task, err) &&
           read_content(arena, file, &entry.content, err) && add_entry(arena, file, entry, task, err);
}

bool task_read_files(struct arena *arena, const struct json *value, struct task *task, struct error *err)
{
    if (is_absent(value))
        return true;
    if (!json_expect(value, JSON_OBJECT, err))
        return false;
    for (const struct json *file = value->first; file; file = file->next)
        if (!read_file(arena, file, task, err))
            return false;
    return true;
}

bool task_read(struct arena *arena, struct bytes body, struct task *task, const char **base,
               struct error *err)
{
    static const char *const keys[] = {"command", "stdin", "files", "env", "limits", "base", NULL};
    const struct json *root = NULL;

    *task = (struct task){0};
    if (!json_parse(arena, "request", body, JSON_STRICT, &root, err) || !check_members(root, keys, err))
        return false;

    const struct json *named = json_member(root, "base");
    if (!is_absent(named) && !json_expect(named, JSON_STRING, err))
        return false;
    if (!is_absent(named))
        *base = named->text;
    return read_command(arena, root, task, err) && task_read_input(json_member(root, "stdin"), task, err) &&
           task_read_files(arena, json_member(root, "files"), task, err) &&
           read_env(arena, json_member(root, "env"), task, err) &&
           read_limits(arena, json_member(root, "limits"), task, err);
}
