/* Starts the image helper, answers its messages, and draws its progress. */
#include "libcontainer-c/storage/image_helper.h"

#include "base/fd.h"
#include "base/text.h"
#include "base/unix_message.h"
#include "libcontainer-c/linux/own_binary.h"
#include "libcontainer-c/linux/program.h"
#include "libcontainer-c/linux/rootfs.h"
#include "libcontainer-c/storage/disk_gauge.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/wait.h>
#include <unistd.h>

/* Only a credential helper, which may ask for a passphrase, gets our stderr. The others could drive a
 * terminal through it. */
bool image_helper_start(struct image_helper *helper, const struct image_job *job, int spool, int input,
                        struct error *err)
{
    OWNED_ARENA arena = {0};
    const char *path = own_helper_path(&arena, "runcage-image", err);
    OWNED_FD orders = path ? file_in_memory("job", schema_format(&arena, &image_job_schema, job), err) : -1;
    OWNED_FD ours = -1;
    OWNED_FD theirs = -1;

    if (orders < 0 || !unix_pair(SOCK_SEQPACKET, &ours, &theirs, err))
        return false;

    OWNED_FD null = open("/dev/null", O_RDWR | O_CLOEXEC);
    OWNED_FD result = memfd_create("result", MFD_CLOEXEC);
    if (null < 0 || result < 0)
        return fail_errno(err, "start the image helper");

    const int fds[] = {orders,
                       result,
                       job->kind == JOB_LOG_IN ? STDERR_FILENO : null,
                       [IMAGE_CHANNEL_FD] = theirs,
                       [IMAGE_SPOOL_FD] = spool < 0 ? null : spool,
                       [IMAGE_INPUT_FD] = input < 0 || job->is_directory ? null : input};
    const pid_t pid = program_start((const char *const[]){path, NULL}, fds, COUNT_OF(fds), err);
    if (pid > 0)
        *helper = (struct image_helper){pid, fd_take(&ours), fd_take(&result),
                                        .directory = job->is_directory ? input : -1, .spool = spool};
    return pid > 0;
}

void image_helper_stop(struct image_helper *helper)
{
    if (helper->pid == 0)
        return;
    kill(helper->pid, SIGKILL);
    (void)TEMP_FAILURE_RETRY(waitpid(helper->pid, NULL, 0));
    fd_close(&helper->channel);
    fd_close(&helper->result);
    helper->pid = 0;
}

static void draw_progress(const char *label, const struct image_message *message)
{
    static const char full[] = "==============================";
    const int width = sizeof full - 1;
    const double done = (double)MIN(message->number, message->total), total = (double)MAX(message->total, 1);

    dprintf(STDERR_FILENO, "\r%s [%-*.*s] %.1f of %.1f MiB\033[K", label, width, (int)(width * done / total),
            full, done / (1 << 20), total / (1 << 20));
}

static bool open_for_helper(const struct image_helper *helper, const char *name, struct error *err)
{
    struct image_message answer = {.kind = IMAGE_OPENED};
    OWNED_FD file = rootfs_read_regular(helper->directory, name, &answer.error);

    return unix_send(helper->channel, &answer, sizeof answer, file) ||
           fail_errno(err, "answer the image helper");
}

static bool explain_silence(const struct image_helper *helper, struct error *err)
{
    siginfo_t end = {0};

    kill(helper->pid, SIGKILL);
    (void)TEMP_FAILURE_RETRY(waitid(P_PID, (id_t)helper->pid, &end, WEXITED | WNOWAIT));
    if (end.si_code == CLD_KILLED && end.si_status == SIGALRM)
        return fail(err, "it took too long");
    return fail(err, "the image helper %s %d",
                end.si_code == CLD_EXITED ? "exited with status" : "was killed by signal", end.si_status);
}

bool image_helper_await(struct image_helper *helper, struct unpack_totals *totals, struct error *err)
{
    struct image_message message;

    while (unix_receive(helper->channel, &message, sizeof message, NULL) == sizeof message) {
        message.error.message[sizeof message.error.message - 1] = '\0';
        text_make_printable(message.error.message);
        if (message.kind == IMAGE_DONE) {
            if (totals)
                *totals = message.totals;
            return true;
        }
        if (message.kind == IMAGE_PROGRESS) {
            if (!disk_check_floor(helper->spool, err))
                return false;
            if (helper->label)
                draw_progress(helper->label, &message);
        } else if (message.kind != IMAGE_OPEN || helper->directory < 0) {
            *err = message.error;
            return false;
        } else if (!open_for_helper(helper, message.error.message, err)) {
            return false;
        }
    }
    return explain_silence(helper, err);
}

bool image_helper_result(struct arena *arena, const struct image_helper *helper, struct bytes *result,
                         struct error *err)
{
    return (lseek(helper->result, 0, SEEK_SET) == 0 || fail_errno(err, "seek")) &&
           file_read_fd(arena, helper->result, "the image helper's result", JSON_MAX_BYTES, result, err);
}
