#include "tests/fuzz/support/service.h"

#include "base/digest.h"
#include "base/fd.h"
#include "base/path.h"
#include "base/unix_message.h"

#include <sys/socket.h>

void mock_pair(int type, int *ours, int *theirs)
{
    int ends[2];

    require(socketpair(AF_UNIX, type | SOCK_NONBLOCK, 0, ends) == 0);
    *ours = ends[0];
    *theirs = ends[1];
}

int mock_add_client(int control, uid_t uid, struct bytes first_message, int first_file)
{
    OWNED_FD theirs = -1;
    int ours = -1;

    mock_pair(SOCK_SEQPACKET, &ours, &theirs);
    require(unix_send(ours, first_message.data, first_message.length, first_file));
    require(unix_send(control, &(struct api_client){.uid = uid}, sizeof(struct api_client), theirs));
    return ours;
}

static const struct supplied_file *first_at(const struct task *task, const char *path)
{
    FOR_EACH (file, task->files)
        if (text_equal(file->path, path))
            return file;
    return NULL;
}

void check_task(struct arena *arena, const struct task *task)
{
    require(task->args.count > 0 && *task->args.items[0]);
    FOR_EACH (variable, task->env)
        require(strchr(*variable, '=') && **variable != '=');
    FOR_EACH (limit, task->limits)
        require(limit_from_name(limit->key) != LIMITS);
    FOR_EACH (file, task->files) {
        const struct supplied_file *directory = first_at(task, path_parent(arena, file->path));

        require(*file->path && text_equal(path_clean(arena, file->path) + 1, file->path));
        require(text_is_printable(file->path) && first_at(task, file->path) == file);
        require(!strchr(file->path, '/') || (directory && directory < file && S_ISDIR(directory->mode)));
    }
}

static struct digest hash_task(int file)
{
    OWNED_ARENA arena = {0};
    struct bytes packed;
    struct task task;

    require(file_read_fd(&arena, file, "the task", MAX_TASK_BYTES, &packed, &err));
    require(task_unpack(&arena, packed, &task, &err));
    require_same(packed, task_pack(&arena, &task));
    check_task(&arena, &task);
    return digest_of(packed.data, packed.length);
}

bool mock_answer(int channel)
{
    OWNED_FD file = -1;
    struct api_request request;

    if (unix_receive(channel, &request, sizeof request, &file) != sizeof request)
        return false;

    struct api_answer answer = {ANSWER_UNHEALTHY, request.id, .error.message = "there is no launcher"};
    if (request.kind == API_IDENTIFY)
        answer.kind = ANSWER_DONE;
    if (request.kind == API_EXECUTE) {
        answer.kind = ANSWER_REFUSED;
        fail(&answer.error, "%s", hash_task(file).hex);
    }
    if (request.kind != API_CANCEL && request.kind != API_DELIVERED)
        service_send(channel, &answer, sizeof answer, -1);
    return true;
}
