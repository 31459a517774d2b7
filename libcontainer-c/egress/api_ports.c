#include "libcontainer-c/egress/api_ports.h"

#include "base/fd.h"

#include <errno.h>
#include <fcntl.h>

#define MARKS "/run/runcage-api-ports"

/* The lock is shared, since a server that drains and its successor have the same port. */
int api_port_mark(uint16_t port, struct error *err)
{
    OWNED_FD marks = open(MARKS, O_RDONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0644);

    if (marks < 0 || fcntl(marks, F_OFD_SETLK, &(struct flock){F_RDLCK, .l_start = port, .l_len = 1}) < 0)
        return fail_fd_errno(err, "mark port %u in " MARKS, port);
    return fd_take(&marks);
}

bool api_port_is_marked(uint16_t port)
{
    OWNED_FD marks = open(MARKS, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    struct flock lock = {F_WRLCK, .l_start = port, .l_len = 1};

    if (marks < 0)
        return errno != ENOENT;
    return fcntl(marks, F_OFD_GETLK, &lock) < 0 || lock.l_type != F_UNLCK;
}
