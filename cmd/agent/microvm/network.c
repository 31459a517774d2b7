/* The guest's end of QEMU's user-mode network. Whatever it does, the seal on the host decides. */
#include "cmd/agent/microvm/microvm.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/file.h"
#include "base/text.h"
#include "libcontainer-c/egress/protocol.h"
#include "libcontainer-c/linux/rootfs.h"
#include "libcontainer-c/protocol/guest.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <net/if.h>
#include <net/route.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>

enum { MAX_RESOLVER_BYTES = 65536, MAX_SOCKET_TABLE_BYTES = 16 << 20, MIN_BACKLOG_BYTES = 16384 };

static struct sockaddr address_of(const char *text)
{
    struct sockaddr_in address = {.sin_family = AF_INET};
    struct sockaddr general;

    inet_pton(AF_INET, text, &address.sin_addr);
    memcpy(&general, &address, sizeof general);
    return general;
}

bool network_bring_up(struct error *err)
{
    OWNED_FD fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    struct rtentry route = {.rt_dst = address_of("0.0.0.0"),
                            .rt_genmask = address_of("0.0.0.0"),
                            .rt_gateway = address_of(GUEST_ROUTER),
                            .rt_flags = RTF_UP | RTF_GATEWAY};

    /* With no IPv6 on the device, a program does not try that first. */
    if (!modules_load("/modules/network", err) ||
        !file_set(AT_FDCWD, "/proc/sys/net/ipv6/conf/eth0/disable_ipv6", "1", err))
        return false;
    return (ioctl(fd, SIOCSIFADDR,
                  &(struct ifreq){.ifr_name = "eth0", .ifr_addr = address_of(GUEST_ADDRESS)}) == 0 &&
            ioctl(fd, SIOCSIFNETMASK,
                  &(struct ifreq){.ifr_name = "eth0", .ifr_netmask = address_of(GUEST_NETMASK)}) == 0 &&
            ioctl(fd, SIOCSIFFLAGS, &(struct ifreq){.ifr_name = "eth0", .ifr_flags = IFF_UP}) == 0 &&
            ioctl(fd, SIOCADDRT, &route) == 0) ||
           fail_errno(err, "set up the guest's network");
}

/* The plan's may name a resolver on loopback, which in here is not where the gateway is. */
int network_make_resolver_file(int tree, struct error *err)
{
    OWNED_ARENA arena = {0};
    OWNED_FD planned = rootfs_read_regular(tree, RESOLVER_PLACE, err);
    OWNED_FD file = open("/resolv.conf", O_WRONLY | O_CREAT | O_CLOEXEC, 0644);
    struct bytes text = {0};

    if (planned < 0 || !file_read_fd(&arena, planned, RESOLVER_PLACE, MAX_RESOLVER_BYTES, &text, err))
        text.data = NULL;

    bool written = dprintf(file, "nameserver " GUEST_ROUTER "\n") > 0;
    for (const char *line; written && (line = strsep(&text.data, "\n"));)
        if (*line && !text_starts_with(line, "nameserver"))
            written = dprintf(file, "%s\n", line) > 0;
    if (written)
        return fd_take(&file);
    fail_errno(err, "write the guest's resolv.conf");
    return -1;
}

struct closed_sockets {
    uint64_t unsent;
    bool await_close; /* some socket has closed its end, and waits for its peer to close too */
};

/* A line of /proc/net/tcp starts with "N: ADDRESS:PORT ADDRESS:PORT STATE UNSENT:", in hexadecimal. */
static void count_socket(char *line, struct closed_sockets *sockets)
{
    enum { STATE = 5, UNSENT, FIELDS };
    unsigned long fields[FIELDS] = {0};
    char *rest = NULL;

    for (size_t i = 0; i < FIELDS; i++) {
        const char *word = strtok_r(i == 0 ? line : NULL, " :", &rest);

        fields[i] = word ? strtoul(word, NULL, 16) : 0;
    }

    /* The kernel counts a FIN as a byte. */
    if ((fields[STATE] == TCP_FIN_WAIT1 || fields[STATE] == TCP_CLOSING || fields[STATE] == TCP_LAST_ACK) &&
        fields[UNSENT] > 0)
        sockets->unsent += fields[UNSENT] - 1;
    sockets->await_close |= fields[STATE] == TCP_FIN_WAIT1 || fields[STATE] == TCP_FIN_WAIT2;
}

/* A socket for IPv6 may be connected to an IPv4 address. */
static struct closed_sockets count_closed_sockets(void)
{
    static const char *const tables[] = {"/proc/net/tcp", "/proc/net/tcp6"};
    OWNED_ARENA arena = {0};
    struct closed_sockets sockets = {0};
    struct error absent;
    struct bytes text;

    FOR_EACH_IN_ARRAY (table, tables)
        if (file_read(&arena, AT_FDCWD, *table, MAX_SOCKET_TABLE_BYTES, &text, &absent))
            while (text.data)
                count_socket(strsep(&text.data, "\n"), &sockets);
    return sockets;
}

/* Behind a backlog QEMU holds some bytes too, and only the server's close shows that it has passed them on.
 * If the server stalls, the gateway has a backlog of its own, and reports the loss. */
bool network_is_delivering(struct delivery *delivery)
{
    const struct closed_sockets sockets = count_closed_sockets();
    const int64_t now = clock_now_ms();

    if (sockets.unsent != delivery->unsent)
        delivery->progress_at_ms = now;
    delivery->unsent = sockets.unsent;
    delivery->had_backlog |= sockets.unsent >= MIN_BACKLOG_BYTES;
    return (sockets.unsent > 0 || (delivery->had_backlog && sockets.await_close)) &&
           now - delivery->progress_at_ms < (int64_t)STALL_SECONDS * 1000;
}
