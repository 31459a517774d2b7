/* Binds and connects through /proc/self/fd, which keeps a socket's address short however long its path is. */
#include "libcontainer-c/linux/unix_socket.h"

#include "base/fd.h"
#include "base/text.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/un.h>

int unix_listen(int directory, const char *path, int type, struct error *err)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    OWNED_FD listener = socket(AF_UNIX, type | SOCK_CLOEXEC, 0);

    text_format(address.sun_path, sizeof address.sun_path, "%s/%s", fd_link(directory).path, path);
    if (listener < 0 || bind(listener, (struct sockaddr *)&address, sizeof address) < 0 ||
        (type == SOCK_STREAM && listen(listener, 8) < 0))
        return fail_fd_errno(err, "listen on %s", path);
    return fd_take(&listener);
}

int unix_connect(int directory, const char *path, struct error *err)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    OWNED_FD target = openat(directory, path, O_PATH | O_CLOEXEC);
    OWNED_FD connection = target < 0 ? -1 : socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

    if (connection >= 0) {
        text_format(address.sun_path, sizeof address.sun_path, "%s", fd_link(target).path);
        if (connect(connection, (struct sockaddr *)&address, sizeof address) == 0)
            return fd_take(&connection);
    }
    return fail_fd_errno(err, "connect to %s", path);
}

bool unix_deliver(const char *path, const void *bytes, size_t length, int fd, struct error *err)
{
    OWNED_FD connection = unix_connect(AT_FDCWD, path, err);

    return connection >= 0 &&
           (unix_send(connection, bytes, length, fd) || fail_errno(err, "send to %s", path));
}
