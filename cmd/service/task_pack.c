/* A task as bytes, on its way from the front to a worker. */
#include "cmd/service/task.h"

#include "base/parts.h"

#include <sys/stat.h>

enum { ARGS, ENV, LIMIT_PAIRS, INPUT, DIRECTORIES, FIRST_FILE };

struct bytes task_pack(struct arena *arena, const struct task *task)
{
    string_list limits = {0};
    string_list directories = {0};

    FOR_EACH (limit, task->limits) {
        LIST_PUSH(arena, limits, limit->key);
        LIST_PUSH(arena, limits, limit->value);
    }
    FOR_EACH (file, task->files)
        if (S_ISDIR(file->mode))
            LIST_PUSH(arena, directories, file->path);

    struct bytes first[FIRST_FILE] = {
        [ARGS] = strings_pack(arena, task->args),         [ENV] = strings_pack(arena, task->env),
        [LIMIT_PAIRS] = strings_pack(arena, limits),      [INPUT] = task->input,
        [DIRECTORIES] = strings_pack(arena, directories),
    };
    part_list parts = {first, FIRST_FILE, 0};
    FOR_EACH (file, task->files) {
        if (S_ISDIR(file->mode))
            continue;
        LIST_PUSH(arena, parts, part_of_text(file->path));
        LIST_PUSH(arena, parts, file->content);
    }
    return parts_pack(arena, parts);
}

bool task_unpack(struct arena *arena, struct bytes packed, struct task *task, struct error *err)
{
    part_list parts;
    string_list limits;
    string_list directories;

    if (!parts_unpack(arena, packed, &parts, err) || (parts.count < FIRST_FILE && !fail(err, "not a task")))
        return false;
    *task = (struct task){.input = parts.items[INPUT]};
    if (!strings_unpack(arena, parts.items[LIMIT_PAIRS], &limits, err) ||
        !strings_unpack(arena, parts.items[DIRECTORIES], &directories, err))
        return false;
    for (size_t i = 0; i + 1 < limits.count; i += 2)
        LIST_PUSH(arena, task->limits, (struct pair){limits.items[i], limits.items[i + 1]});
    FOR_EACH (directory, directories)
        LIST_PUSH(arena, task->files, (struct supplied_file){.path = *directory, .mode = S_IFDIR});
    for (size_t i = FIRST_FILE; i + 1 < parts.count; i += 2)
        LIST_PUSH(arena, task->files,
                  (struct supplied_file){
                      .path = parts.items[i].data, .mode = S_IFREG, .content = parts.items[i + 1]});
    return strings_unpack(arena, parts.items[ARGS], &task->args, err) &&
           strings_unpack(arena, parts.items[ENV], &task->env, err);
}
