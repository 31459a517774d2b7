/* Wraps sendmsg and recvmsg with SCM_RIGHTS. */
#include "base/unix_message.h"

#include "base/fd.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

union one_descriptor {
    struct cmsghdr header;
    char room[CMSG_SPACE(sizeof(int))];
};

bool unix_pair(int type, int *ours, int *theirs, struct error *err)
{
    int ends[2];

    if (socketpair(AF_UNIX, type | SOCK_CLOEXEC, 0, ends) < 0)
        return fail_errno(err, "socketpair");
    *ours = ends[0];
    *theirs = ends[1];
    return true;
}

bool unix_send(int socket, const void *bytes, size_t length, int fd)
{
    union one_descriptor control = {.header = {CMSG_LEN(sizeof fd), SOL_SOCKET, SCM_RIGHTS}};
    struct iovec data = {(void *)bytes, length};
    const struct msghdr message = {
        .msg_iov = &data, .msg_iovlen = 1, .msg_control = &control, .msg_controllen = sizeof control};

    /* Without a descriptor a plain write is used, because a bundle's seccomp filter is more likely to allow
     * write than sendmsg. */
    if (fd < 0)
        return fd_write_all(socket, bytes, length);
    memcpy(control.room + CMSG_LEN(0), &fd, sizeof fd);
    return TEMP_FAILURE_RETRY(sendmsg(socket, &message, MSG_NOSIGNAL)) == (ssize_t)length;
}

ssize_t unix_receive(int socket, void *bytes, size_t length, int *fd)
{
    union one_descriptor control = {0};
    struct iovec data = {bytes, length};
    struct msghdr message = {
        .msg_iov = &data, .msg_iovlen = 1, .msg_control = &control, .msg_controllen = CMSG_LEN(sizeof *fd)};

    if (!fd)
        return TEMP_FAILURE_RETRY(read(socket, bytes, length));

    const ssize_t got = TEMP_FAILURE_RETRY(recvmsg(socket, &message, MSG_CMSG_CLOEXEC));
    *fd = -1;
    if (got >= 0 && message.msg_controllen >= CMSG_LEN(sizeof *fd) && control.header.cmsg_type == SCM_RIGHTS)
        memcpy(fd, control.room + CMSG_LEN(0), sizeof *fd);
    return got;
}
