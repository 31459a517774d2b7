#include "cmd/runcage/verb.h"

#include "base/clock.h"
#include "base/fd.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

struct once_flags {
    struct once_options once;
    bool json;
};

/* One of our standard descriptors, turned into a file in memory for a while. */
struct capture {
    int fd, original;
};

static bool capture_begin(struct capture *capture, struct error *err)
{
    OWNED_FD memory = memfd_create("output", MFD_CLOEXEC);

    capture->original = memory < 0 ? -1 : fcntl(capture->fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    return (capture->original >= 0 && dup2(memory, capture->fd) >= 0) ||
           fail_errno(err, "capture the output");
}

static bool capture_end(struct arena *arena, struct capture *capture, struct bytes *text, struct error *err)
{
    OWNED_FD original = fd_take(&capture->original);
    const bool read = original >= 0 && lseek(capture->fd, 0, SEEK_SET) == 0 &&
                      file_read_fd(arena, capture->fd, "the output", SIZE_MAX / 16, text, err);

    return original >= 0 && dup2(original, capture->fd) >= 0 && read;
}

/* The receipt's own text, with two more members that only the JSON writer has spelt. */
static void print_result(struct arena *arena, struct bytes receipt, struct bytes output, struct bytes errors)
{
    struct json_writer *writer = json_begin(arena, JSON_ONE_LINE);

    json_open_object(writer, NULL);
    json_put_bytes(writer, "stdout", output);
    json_put_bytes(writer, "stderr", errors);
    json_close_object(writer);
    printf("%.*s,%s", (int)(receipt.length - sizeof "}"), receipt.data, json_end(writer).data + 1);
}

static bool run_for_json(struct call *call, const struct create_options *options, struct error *err)
{
    struct capture output = {STDOUT_FILENO, -1};
    struct capture errors = {STDERR_FILENO, -1};
    struct run_result result = {.arena = call->arena};
    struct bytes texts[2];
    struct error unread;
    const bool ran = capture_begin(&output, err) && capture_begin(&errors, err) &&
                     container_run(&call->runtime, options, &result, err);
    const bool has_output = capture_end(call->arena, &output, &texts[0], &unread);
    const bool has_errors = capture_end(call->arena, &errors, &texts[1], &unread);

    if (!ran)
        return false;
    if (!has_output || !has_errors || !result.receipt.data)
        return fail(err, "the command ended with status %d, but its %s", result.exit_status,
                    result.receipt.data ? "output could not be read back" : "receipt could not be written");
    print_result(call->arena, result.receipt, texts[0], texts[1]);
    call->exit_status = result.exit_status;
    return true;
}

static bool run_once(struct call *call, struct error *err)
{
    const struct once_flags *flags = call->flags;
    struct once_options once = flags->once;
    const struct create_options options = {
        .id = arena_format(call->arena, "once-%d-%" PRIx64, getpid(), (uint64_t)clock_now_ms()),
        .once = &once};
    struct run_result result = {.arena = call->arena};

    once.args = call->operands;
    once.terminal = !flags->json && isatty(STDIN_FILENO) && isatty(STDOUT_FILENO);
    if (!*once.args.items[0])
        return fail(err, "the command's name is empty");
    if (flags->json)
        return run_for_json(call, &options, err);
    if (!container_run(&call->runtime, &options, &result, err))
        return false;
    call->exit_status = result.exit_status;
    return true;
}

#define THIS struct once_flags
static const struct flag flags[] = {
    REPEATED_FLAG(THIS, "input", NULL, "PATH", "a file or folder to show, read-only, under /input",
                  once.inputs),
    FLAG(THIS, "artifacts", NULL, "DIR", "where to put the files that the command leaves in /output",
         once.artifacts),
    REPEATED_FLAG(THIS, "env", NULL, "NAME=VALUE", "set a variable", once.env),
    REPEATED_FLAG(THIS, "limit", NULL, "KEY=VALUE", "raise or lower one of the profile's limits: memory=1GiB",
                  once.limits),
    FLAG(THIS, "rootfs", NULL, "DIR", "the base (default: the host's /usr and a small /etc)", once.rootfs),
    FLAG(THIS, "principal", NULL, "NAME", "who asked, for the receipt", once.principal),
    FLAG(THIS, "json", NULL, NULL, "print one object: the receipt, with stdout and stderr", json),
    {0},
};

const struct verb verb_once = {
    .name = "once",
    .operands = "-- COMMAND...",
    .summary = "run one command in a fresh sandbox, with no bundle",
    .least_operands = 1,
    .most_operands = ANY_NUMBER,
    .flags = flags,
    .flags_size = sizeof(THIS),
    .enters_container = true,
    .run = run_once,
};
