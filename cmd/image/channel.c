/* Sends messages to the runtime. */
#include "cmd/image/channel.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/text.h"
#include "base/unix_message.h"

#include <errno.h>
#include <unistd.h>

bool channel_send(const struct image_message *message, struct error *err)
{
    return unix_send(IMAGE_CHANNEL_FD, message, sizeof *message, -1) ||
           fail_errno(err, "write to the runtime");
}

bool channel_finish(struct bytes result, const struct unpack_totals *totals, struct error *err)
{
    struct image_message message = {.kind = IMAGE_DONE};

    if (totals)
        message.totals = *totals;
    return (fd_write_all(STDOUT_FILENO, result.data, result.length) || fail_errno(err, "write the result")) &&
           channel_send(&message, err);
}

void channel_show_progress(uint64_t done, uint64_t total)
{
    static int64_t next_ms;

    if (done < total && clock_now_ms() < next_ms)
        return;
    next_ms = clock_now_ms() + 100;
    (void)!channel_send(&(struct image_message){IMAGE_PROGRESS, .number = done, .total = total},
                        &(struct error){0});
}

int channel_open(const char *name, struct error *err)
{
    struct image_message message = {.kind = IMAGE_OPEN};
    int file = -1;

    text_format(message.error.message, sizeof message.error.message, "%s", name);
    if (!channel_send(&message, err))
        return -1;
    if (unix_receive(IMAGE_CHANNEL_FD, &message, sizeof message, &file) != sizeof message)
        return fail_fd(err, "the runtime did not answer");
    *err = message.error;
    return file;
}

bool fail_too_large(struct error *err)
{
    fail(err, "the image is larger");
    err->code = EDQUOT;
    return false;
}
