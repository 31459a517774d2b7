/* Connects to the warden of a lasting sandbox on behalf of a caller. */
#include "cmd/launcher/launcher.h"

#include "base/fd.h"
#include "base/text.h"
#include "libcontainer-c/session/lasting.h"

#include <errno.h>

/* The connection is new, so the message finds room and nothing here waits. */
int sandbox_open(const struct launcher *launcher, const char *sandbox, const struct caller *caller,
                 enum session_rights rights, uint32_t port, struct api_answer *answer)
{
    struct error *err = &answer->error;
    OWNED_FD warden = lasting_connect(&launcher->settings.runtime, sandbox, err);
    struct session_caller introduction = {rights, .port = port};

    answer->is_authenticated = *caller->key.id != '\0';
    text_format(introduction.key, sizeof introduction.key, "%s", caller->key.id);
    if (warden >= 0 && (session_send(warden, SESSION_CALLER, &introduction, sizeof introduction) ||
                        fail_errno(err, "send to the warden of sandbox %s", sandbox)))
        return fd_take(&warden);
    if (err->code == ENOENT || err->code == EPIPE || err->code == ECONNRESET)
        answer->kind = ANSWER_NO_SANDBOX;
    else
        answer->kind = err->code == EAGAIN ? ANSWER_BUSY : ANSWER_FAILED;
    return -1;
}
