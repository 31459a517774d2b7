/* The guest's end of QEMU's user-mode network. Whatever it does, the seal on the host decides. */
#include "cmd/vminit/vminit.h"

#include "base/fd.h"
#include "base/text.h"
#include "libcontainer-c/linux/rootfs.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <net/if.h>
#include <net/route.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>

enum { MOST_RESOLVER_BYTES = 65536 };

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

    if (planned < 0 || !file_read_fd(&arena, planned, RESOLVER_PLACE, MOST_RESOLVER_BYTES, &text, err))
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
