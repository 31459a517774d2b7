/* Adds, removes and looks up routes over rtnetlink. */
#include "libcontainer-c/linux/routes.h"

#include "base/fd.h"
#include "libcontainer-c/linux/netlink.h"

#include <errno.h>
#include <linux/rtnetlink.h>

enum { LOOPBACK_INDEX = 1 };

/* Loaded by routes_connect, which precedes every other use. */
static struct libmnl lib;

union route_message {
    struct nlmsghdr header;
    char room[4096];
};

int routes_connect(struct error *err)
{
    if (!libmnl_load(&lib, err))
        return -1;

    const int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);

    return fd >= 0 ? fd : fail_fd_errno(err, "open a routing socket");
}

static void begin(union route_message *message, uint16_t type, uint16_t flags, struct rtmsg route)
{
    lib.mnl_nlmsg_put_header(message);
    message->header.nlmsg_type = type;
    message->header.nlmsg_flags = NLM_F_REQUEST | flags;
    *(struct rtmsg *)lib.mnl_nlmsg_put_extra_header(&message->header, sizeof route) = route;
}

/* Sends the request, and overwrites `message` with the kernel's single answer. Sets errno on failure. */
static bool ask(int netlink, union route_message *message)
{
    const ssize_t got = send(netlink, message, message->header.nlmsg_len, 0) < 0
                            ? -1
                            : recv(netlink, message, sizeof *message, MSG_DONTWAIT);

    return got >= 0 && lib.mnl_cb_run(message, (size_t)got, 0, 0, NULL, NULL) != MNL_CB_ERROR;
}

static bool change_last_resort(uint16_t type, uint16_t flags, uint32_t tag, struct error *err)
{
    OWNED_FD netlink = routes_connect(err);
    union route_message message;

    if (netlink < 0)
        return false;
    begin(&message, type, flags | NLM_F_ACK,
          (struct rtmsg){.rtm_family = AF_INET,
                         .rtm_table = RT_TABLE_DEFAULT,
                         .rtm_protocol = RTPROT_STATIC,
                         .rtm_scope = RT_SCOPE_LINK,
                         .rtm_type = RTN_UNICAST});
    lib.mnl_attr_put_u32(&message.header, RTA_OIF, LOOPBACK_INDEX);
    lib.mnl_attr_put_u32(&message.header, RTA_PRIORITY, tag);
    lib.mnl_attr_put(&message.header, RTA_PREFSRC, 4, (const uint8_t[]){127, 0, 0, 1});
    return ask(netlink, &message) || fail_errno(err, "change the route to the gateway");
}

bool route_add_last_resort(uint32_t tag, struct error *err)
{
    return change_last_resort(RTM_NEWROUTE, NLM_F_CREATE, tag, err);
}

bool route_remove_last_resort(uint32_t tag, struct error *err)
{
    return change_last_resort(RTM_DELROUTE, 0, tag, err) || err->code == ESRCH;
}

bool route_is_local(int netlink, const struct address *address, bool *local, struct error *err)
{
    const unsigned bits = address_bits(address);
    union route_message message;

    begin(&message, RTM_GETROUTE, 0,
          (struct rtmsg){.rtm_family = address->family == ADDRESS_V4 ? AF_INET : AF_INET6,
                         .rtm_dst_len = (unsigned char)bits});
    lib.mnl_attr_put(&message.header, RTA_DST, bits / 8, address->bytes);
    *local = false;

    /* Each of these codes means that there is no route, or only one that rejects or discards packets. */
    if (!ask(netlink, &message))
        return errno == ENETUNREACH || errno == EHOSTUNREACH || errno == EACCES || errno == EINVAL ||
               errno == EOPNOTSUPP || fail_errno(err, "look up a route");
    *local = ((const struct rtmsg *)lib.mnl_nlmsg_get_payload(&message.header))->rtm_type != RTN_UNICAST;
    return true;
}
