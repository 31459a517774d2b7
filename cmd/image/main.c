/* runcage-image: reads registries and archives for the runtime. protocol/image.h says how they talk. */
#include "cmd/image/channel.h"
#include "cmd/image/jobs.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static bool work(struct arena *arena, struct error *err)
{
    static bool (*const jobs[])(struct arena *, const struct image_job *, struct error *) = {
        [JOB_LOG_IN] = job_log_in, [JOB_FETCH] = job_fetch, [JOB_READ] = job_read, [JOB_UNPACK] = job_unpack};
    struct image_job job;
    struct bytes text;

    if (!file_read_fd(arena, STDIN_FILENO, "the job", JSON_MAX_BYTES, &text, err) ||
        !schema_parse(arena, "the job", text, &image_job_schema, &job, err))
        return false;
    FOR_EACH (variable, job.environment)
        if (putenv(arena_strdup(arena, *variable)) != 0)
            return fail_errno(err, "set a variable");
    return jobs[job.kind](arena, &job, err);
}

int main(void)
{
    static struct arena arena;
    struct image_message failure = {.kind = IMAGE_FAILED};

    umask(022);
    (void)signal(SIGPIPE, SIG_IGN);
    if (work(&arena, &failure.error))
        _exit(0);
    (void)!channel_send(&failure, &(struct error){0});
    _exit(1);
}
