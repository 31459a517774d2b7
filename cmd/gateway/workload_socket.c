/* Asks the kernel's sock_diag about one TCP socket in the sandbox. */
#include "cmd/gateway/workload_socket.h"

#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <sys/socket.h>

/* The kernel answers before `send` returns, so the read need not wait. The attributes at the end of the
 * answer are not needed, and are cut off. */
struct workload_socket_state workload_socket_look_up(const struct workload_socket *socket)
{
    const struct {
        struct nlmsghdr header;
        struct inet_diag_req_v2 body;
    } request = {
        {.nlmsg_len = sizeof request, .nlmsg_type = SOCK_DIAG_BY_FAMILY, .nlmsg_flags = NLM_F_REQUEST},
        {.sdiag_family = AF_INET,
         .sdiag_protocol = IPPROTO_TCP,
         .id = {.idiag_sport = socket->source.sin_port,
                .idiag_dport = socket->destination.sin_port,
                .idiag_src = {socket->source.sin_addr.s_addr},
                .idiag_dst = {socket->destination.sin_addr.s_addr},
                .idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}}}};
    struct {
        struct nlmsghdr header;
        struct inet_diag_msg body;
    } answer;

    if (send(socket->diagnostics, &request, sizeof request, 0) < 0 ||
        recv(socket->diagnostics, &answer, sizeof answer, MSG_DONTWAIT) != sizeof answer ||
        answer.header.nlmsg_type != SOCK_DIAG_BY_FAMILY ||
        answer.body.id.idiag_dport != socket->destination.sin_port)
        return (struct workload_socket_state){0};

    /* A socket has an inode for as long as a process holds it. */
    return (struct workload_socket_state){.is_closed = answer.body.idiag_inode == 0,
                                          .queued = answer.body.idiag_wqueue};
}
