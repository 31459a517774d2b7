/* Creates pseudo-terminals in the container's devpts, and hands them over. */
#include "libcontainer-c/linux/terminal.h"

#include "base/fd.h"
#include "base/text.h"
#include "libcontainer-c/linux/mount.h"
#include "libcontainer-c/linux/rootfs.h"
#include "libcontainer-c/linux/unix_socket.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/ioctl.h>

int terminal_create(int root, struct console_size size, struct error *err)
{
    const struct winsize window = {.ws_row = (unsigned short)size.height,
                                   .ws_col = (unsigned short)size.width};
    OWNED_FD directory = rootfs_open(root, "/dev/pts", err);

    if (directory < 0 || !is_on_file_system(directory, DEVPTS_SUPER_MAGIC))
        return fail_fd(err, "a terminal needs a devpts mounted at /dev/pts");
    OWNED_FD found = openat(directory, "ptmx", O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (found < 0 || !is_on_file_system(found, DEVPTS_SUPER_MAGIC))
        return fail_fd(err, "something is mounted over /dev/pts/ptmx");
    OWNED_FD master = openat(directory, "ptmx", O_RDWR | O_NOCTTY | O_NOFOLLOW | O_CLOEXEC);
    if (master < 0 || ioctl(master, TIOCSPTLCK, &(int){0}) < 0 || ioctl(master, TIOCSWINSZ, &window) < 0)
        return fail_fd_errno(err, "create a terminal");
    return fd_take(&master);
}

int terminal_open_peer(int master, struct error *err)
{
    const int peer = ioctl(master, TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC);

    return peer >= 0 ? peer : fail_fd_errno(err, "open the terminal");
}

void terminal_copy_size(int from, int to)
{
    struct winsize window;

    if (ioctl(from, TIOCGWINSZ, &window) == 0)
        (void)ioctl(to, TIOCSWINSZ, &window);
}

bool terminal_send(int connection, int master, struct error *err)
{
    unsigned number = 0;
    char name[32];

    if (ioctl(master, TIOCGPTN, &number) < 0)
        return fail_errno(err, "name the terminal");
    text_format(name, sizeof name, "/dev/pts/%u", number);
    return unix_send(connection, name, strlen(name), master) ||
           fail_errno(err, "send the terminal to the console socket");
}
