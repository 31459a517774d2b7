#include "cmd/api/task_json.h"

#include "base/parts.h"
#include "base/text.h"
#include "libcontainer-c/protocol/service.h"

#include <nettle/base64.h>
#include <string.h>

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

/* A member that is absent or null comes back as one with no text and no entries. */
static bool get_member(const struct json *object, const char *key, enum json_type type,
                       const struct json **member, struct error *err)
{
    static const struct json absent = {.type = JSON_NULL};

    *member = json_member(object, key) ? json_member(object, key) : &absent;
    return (*member)->type == JSON_NULL || json_expect(*member, type, err);
}

/* Puts the value's place in the request in front of the error that is there. */
static bool fail_at(const struct json *value, struct error *err)
{
    const struct error problem = *err;

    return json_fail(value, err, "%s", problem.message);
}

static bool read_command(struct arena *arena, const struct json *root, struct task *task, struct error *err)
{
    const struct json *command = NULL;

    if (!get_member(root, "command", JSON_ARRAY, &command, err))
        return false;
    if (command->type == JSON_NULL)
        return json_fail(root, err, "\"command\" is missing");
    for (const struct json *argument = command->first; argument; argument = argument->next) {
        if (!json_expect(argument, JSON_STRING, err))
            return false;
        if (!task_add_argument(arena, task, argument->text, err))
            return fail_at(argument, err);
    }
    return task->args.count > 0 || json_fail(command, err, "names no program");
}

static bool read_env(struct arena *arena, const struct json *root, struct task *task, struct error *err)
{
    const struct json *env = NULL;

    if (!get_member(root, "env", JSON_OBJECT, &env, err))
        return false;
    for (const struct json *variable = env->first; variable; variable = variable->next) {
        if (!json_expect(variable, JSON_STRING, err))
            return false;
        if (!task_add_variable(arena, task, (struct pair){variable->key, variable->text}, err))
            return fail_at(variable, err);
    }
    return true;
}

static bool read_limits(struct arena *arena, const struct json *root, struct task *task, struct error *err)
{
    const struct json *limits = NULL;

    if (!get_member(root, "limits", JSON_OBJECT, &limits, err))
        return false;
    for (const struct json *limit = limits->first; limit; limit = limit->next) {
        if (limit->type != JSON_NUMBER && !json_expect(limit, JSON_STRING, err))
            return false;
        if (!task_add_limit(arena, task, (struct pair){limit->key, limit->text}, err))
            return fail_at(limit, err);
    }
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

bool task_read_inputs(struct arena *arena, const struct json *request, struct task *task, struct error *err)
{
    const struct json *input = NULL;
    const struct json *files = NULL;

    if (!get_member(request, "stdin", JSON_STRING, &input, err) ||
        !get_member(request, "files", JSON_OBJECT, &files, err))
        return false;
    if (input->type == JSON_STRING)
        task->input = part_of_text(input->text);
    for (const struct json *file = files->first; file; file = file->next) {
        struct bytes content;

        if (!read_content(arena, file, &content, err))
            return false;
        if (!task_add_file(arena, task, file->key, content, err))
            return fail_at(file, err);
    }
    return true;
}

bool task_read(struct arena *arena, struct bytes body, string_list bases, struct task *task, uint32_t *base,
               struct error *err)
{
    static const char *const keys[] = {"command", "stdin", "files", "env", "limits", "base", NULL};
    const struct json *root = NULL;
    const struct json *named = NULL;

    *task = (struct task){0};
    if (!json_parse(arena, "request", body, JSON_STRICT, &root, err) || !check_members(root, keys, err) ||
        !get_member(root, "base", JSON_STRING, &named, err) || !read_command(arena, root, task, err) ||
        !task_read_inputs(arena, root, task, err) || !read_env(arena, root, task, err) ||
        !read_limits(arena, root, task, err))
        return false;

    const char *name = named->type == JSON_STRING ? named->text : DEFAULT_BASE;
    for (*base = 0; *base < bases.count; ++*base)
        if (text_equal(bases.items[*base], name))
            return true;
    return fail(err, "the server has no base named \"%.200s\"", name);
}
