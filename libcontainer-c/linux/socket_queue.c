/* Peeks at every queued message of a Unix socket. */
#include "libcontainer-c/linux/socket_queue.h"

#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

/* CONTROL_BYTES has room for the 253 descriptors that one message can carry, plus credentials and a security
 * label. */
enum { CONTROL_BYTES = 4096, DATA_BYTES = 65536, MAX_MESSAGES = 100000 };

#ifndef SCM_PIDFD
#define SCM_PIDFD 4
#endif

size_t socket_queue_peek(int socket, void (*visit)(const void *context, int fd), const void *context)
{
    static char data[DATA_BYTES];
    int owners_offset = -1;
    size_t visited = 0;

    /* SO_PEEK_OFF makes each peek continue where the last one ended. The owner's setting is restored
     * afterwards. */
    if (getsockopt(socket, SOL_SOCKET, SO_PEEK_OFF, &owners_offset, &(socklen_t){sizeof(int)}) < 0 ||
        setsockopt(socket, SOL_SOCKET, SO_PEEK_OFF, &(int){0}, sizeof(int)) < 0)
        return 0;
    for (int messages = 0; messages < MAX_MESSAGES; messages++) {
        union {
            struct cmsghdr aligned;
            char bytes[CONTROL_BYTES];
        } control;
        struct msghdr message = {.msg_iov = &(struct iovec){data, sizeof data},
                                 .msg_iovlen = 1,
                                 .msg_control = &control,
                                 .msg_controllen = sizeof control};
        const ssize_t length = recvmsg(socket, &message, MSG_PEEK | MSG_DONTWAIT | MSG_CMSG_CLOEXEC);

        if (length < 0 || (length == 0 && message.msg_controllen == 0))
            break;
        for (struct cmsghdr *part = CMSG_FIRSTHDR(&message); part; part = CMSG_NXTHDR(&message, part)) {
            const bool has_fds = part->cmsg_type == SCM_RIGHTS || part->cmsg_type == SCM_PIDFD;

            for (size_t at = 0; has_fds && CMSG_LEN(at) < part->cmsg_len; at += sizeof(int)) {
                int fd;

                memcpy(&fd, CMSG_DATA(part) + at, sizeof fd);
                if (part->cmsg_type == SCM_RIGHTS) {
                    visit(context, fd);
                    visited++;
                }
                close(fd);
            }
        }
    }
    (void)setsockopt(socket, SOL_SOCKET, SO_PEEK_OFF, &owners_offset, sizeof owners_offset);
    return visited;
}
