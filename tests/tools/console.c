/* An engine's side of --console-socket: console SOCKET [ROWS COLUMNS]
 * Receives a terminal, resizes it, types its standard input into it, and prints what comes out. */
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

static int receive_terminal(const char *path)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    char name[256];
    union {
        struct cmsghdr header;
        char room[CMSG_SPACE(sizeof(int))];
    } control = {0};
    struct msghdr message = {.msg_iov = &(struct iovec){name, sizeof name},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof control};
    const int listener = socket(AF_UNIX, SOCK_STREAM, 0);
    int terminal = -1;

    strncpy(address.sun_path, path, sizeof address.sun_path - 1);
    if (bind(listener, (struct sockaddr *)&address, sizeof address) < 0 || listen(listener, 1) < 0 ||
        recvmsg(accept(listener, NULL, NULL), &message, 0) <= 0 || control.header.cmsg_type != SCM_RIGHTS)
        return -1;
    memcpy(&terminal, control.room + CMSG_LEN(0), sizeof terminal);
    return terminal;
}

static int copy(int from, int to)
{
    char block[4096];
    const ssize_t got = read(from, block, sizeof block);

    return got > 0 && write(to, block, (size_t)got) == got;
}

int main(int argc, char **argv)
{
    alarm(60);

    const int terminal = argc > 1 ? receive_terminal(argv[1]) : -1;
    struct pollfd ends[] = {{terminal, POLLIN, 0}, {STDIN_FILENO, POLLIN, 0}};
    if (terminal < 0)
        return 1;
    if (argc > 3)
        ioctl(terminal, TIOCSWINSZ,
              &(struct winsize){.ws_row = (unsigned short)strtol(argv[2], NULL, 10),
                                .ws_col = (unsigned short)strtol(argv[3], NULL, 10)});
    while (poll(ends, 2, -1) > 0) {
        if (ends[0].revents && !copy(terminal, STDOUT_FILENO))
            return 0;
        if (ends[1].revents && !copy(STDIN_FILENO, terminal))
            ends[1].fd = -1;
    }
    return 1;
}
