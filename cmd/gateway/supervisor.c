/* Sends the gateway's requests to its supervisor, and waits for the answers. */
#include "cmd/gateway/supervisor.h"

#include "base/fd.h"
#include "base/text.h"
#include "libcontainer-c/linux/unix_socket.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

static void tell(const struct gateway_request *request)
{
    if (!unix_send(GATEWAY_REQUESTS, request, sizeof *request, -1))
        _exit(1);
}

/* Returns the answer's errno. `fd` may be NULL. */
static int ask(const struct gateway_request *request, int *fd)
{
    struct gateway_answer answer;

    tell(request);
    if (unix_receive(GATEWAY_REQUESTS, &answer, sizeof answer, fd) != sizeof answer)
        _exit(1);
    return answer.error;
}

static struct gateway_request about(enum gateway_request_kind kind, const struct destination *destination)
{
    struct gateway_request request = {.kind = kind, .port = destination->port};

    text_format(request.host, sizeof request.host, "%s", destination->host.text);
    return request;
}

void supervisor_report_failure(const char *why)
{
    struct gateway_request request = {.kind = REQUEST_FAILED};

    text_format(request.host, sizeof request.host, "%s", why);
    tell(&request);
    _exit(1);
}

bool supervisor_report_allowed(const struct destination *destination)
{
    const struct gateway_request request = about(REQUEST_ALLOWED, destination);

    return ask(&request, NULL) == 0;
}

void supervisor_report_denied(const struct destination *destination, enum network_reason reason)
{
    struct gateway_request request = about(REQUEST_DENIED, destination);

    request.reason = reason;
    (void)ask(&request, NULL);
}

void supervisor_report_traffic(const struct destination *destination, uint64_t sent, uint64_t received)
{
    struct gateway_request request = about(REQUEST_TRAFFIC, destination);

    request.bytes_sent = sent;
    request.bytes_received = received;
    tell(&request);
}

void supervisor_report_loss(const struct destination *destination, enum loss_cause cause, uint64_t bytes)
{
    struct gateway_request request = about(REQUEST_LOST, destination);

    request.cause = cause;
    request.bytes_sent = bytes;
    tell(&request);
}

void supervisor_report_flushed(bool is_settled)
{
    tell(&(struct gateway_request){.kind = REQUEST_FLUSHED, .bytes_sent = !is_settled});
}

bool supervisor_is_own(const struct address *address)
{
    return ask(&(struct gateway_request){.kind = REQUEST_IS_OWN, .address = *address}, NULL) != ENOENT;
}

bool supervisor_is_api(const struct address *address, uint16_t port)
{
    return ask(&(struct gateway_request){.kind = REQUEST_IS_API, .address = *address, .port = port}, NULL) !=
           ENOENT;
}

int supervisor_open_socket(enum address_family family, int type)
{
    const struct gateway_request request = {.kind = type == SOCK_STREAM ? REQUEST_STREAM : REQUEST_DATAGRAM,
                                            .address.family = family};
    OWNED_FD fd = -1;
    const int error = ask(&request, &fd);

    if (error != 0 || fd < 0) {
        errno = error != 0 ? error : EMFILE;
        return -1;
    }
    return fd_take(&fd);
}
