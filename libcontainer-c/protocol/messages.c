#include "libcontainer-c/protocol/messages.h"

#include "base/text.h"
#include "base/unix_message.h"

#include <errno.h>
#include <unistd.h>

bool message_send(int channel, const struct message *message, int fd, struct error *err)
{
    return unix_send(channel, message, sizeof *message, fd) ||
           fail_errno(err, "talk to the container's init");
}

bool message_say(int channel, enum message_kind kind, struct error *err)
{
    return message_send(channel, &(struct message){.kind = kind}, -1, err);
}

bool message_receive(int channel, struct message *message, int *fd, struct error *err)
{
    ssize_t got = unix_receive(channel, message, sizeof *message, fd);

    /* A peer that goes with a message unread causes one reset, which comes ahead of its last words. */
    if (got < 0 && errno == ECONNRESET)
        got = unix_receive(channel, message, sizeof *message, fd);
    if (got == 0) {
        message->kind = MESSAGE_NONE;
        return true;
    }
    if (got != (ssize_t)sizeof *message)
        return got < 0 ? fail_errno(err, "hear from the container's init")
                       : fail(err, "a message was cut short");
    message->code.hex[sizeof message->code.hex - 1] = '\0';
    message->error.message[sizeof message->error.message - 1] = '\0';
    if (message->kind != MESSAGE_FAILED)
        return true;
    *err = message->error;
    return false;
}

bool message_require(const struct message *message, enum message_kind kind, struct error *err)
{
    if (message->kind == MESSAGE_NONE)
        return fail(err, "the container's process was killed during set-up (is its memory limit too low?)");
    return message->kind == kind ||
           fail(err, "got message %u in place of %u during set-up", message->kind, kind);
}

bool message_await(int channel, enum message_kind kind, struct message *message, struct error *err)
{
    return message_receive(channel, message, NULL, err) && message_require(message, kind, err);
}

void message_fail(int channel, const struct error *err)
{
    struct message message = {.kind = MESSAGE_FAILED, .error.code = err->code};
    struct error unheard;

    text_format(message.error.message, sizeof message.error.message, "%s", err->message);
    _exit(message_send(channel, &message, -1, &unheard) ? 1 : 2);
}
