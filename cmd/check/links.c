/* Creates veth pairs, addresses and routes over rtnetlink. */
#include "cmd/check/links.h"

#include "base/fd.h"
#include "libcontainer-c/linux/namespace.h"
#include "libcontainer-c/linux/routes.h"

#include <errno.h>
#include <fcntl.h>
#include <libmnl/libmnl.h>
#include <linux/rtnetlink.h>
#include <linux/veth.h>
#include <net/if.h>
#include <sys/mount.h>

enum { LOOPBACK_INDEX = 1, FIRST_INDEX = 100 };
enum end { STAGES_END = 1, SANDBOXES_END };

union request {
    struct nlmsghdr header;
    char room[1024];
};

struct link {
    unsigned number;
    const char *path;
    int stage; /* the stage's network namespace */
};

bool kernel_has_ipv6(void)
{
    OWNED_FD fd = socket(AF_INET6, SOCK_DGRAM | SOCK_CLOEXEC, 0);

    return fd >= 0 || errno != EAFNOSUPPORT;
}

static void *begin(union request *request, uint16_t type, size_t size)
{
    *request = (union request){.room = {0}};
    mnl_nlmsg_put_header(request);
    request->header.nlmsg_type = type;
    request->header.nlmsg_flags = NLM_F_REQUEST | NLM_F_ACK | NLM_F_CREATE;
    return mnl_nlmsg_put_extra_header(&request->header, size);
}

static bool submit(union request *request, const char *what, struct error *err)
{
    OWNED_FD netlink = routes_connect(err);

    if (netlink < 0)
        return false;

    const ssize_t got = send(netlink, request, request->header.nlmsg_len, 0) < 0
                            ? -1
                            : recv(netlink, request, sizeof *request, 0);
    return (got >= 0 && mnl_cb_run(request, (size_t)got, 0, 0, NULL, NULL) != MNL_CB_ERROR) ||
           fail_errno(err, "%s", what);
}

static unsigned char family_of(const struct address *address)
{
    return address->family == ADDRESS_V4 ? AF_INET : AF_INET6;
}

/* `host_bits` is the size of the subnet. With 0, only the address itself is added. */
static bool add_address(unsigned index, struct address address, unsigned host_bits, struct error *err)
{
    union request request;
    struct ifaddrmsg *message = begin(&request, RTM_NEWADDR, sizeof *message);

    *message = (struct ifaddrmsg){.ifa_family = family_of(&address),
                                  .ifa_prefixlen = (unsigned char)(address_bits(&address) - host_bits),
                                  .ifa_flags = IFA_F_NODAD,
                                  .ifa_index = index};
    mnl_attr_put(&request.header, IFA_LOCAL, address_bits(&address) / 8, address.bytes);
    return submit(&request, "add an address", err);
}

static bool add_default_route(unsigned index, struct address gateway, struct error *err)
{
    union request request;
    struct rtmsg *message = begin(&request, RTM_NEWROUTE, sizeof *message);

    *message = (struct rtmsg){.rtm_family = family_of(&gateway),
                              .rtm_table = RT_TABLE_MAIN,
                              .rtm_protocol = RTPROT_STATIC,
                              .rtm_type = RTN_UNICAST};
    mnl_attr_put_u32(&request.header, RTA_OIF, index);
    mnl_attr_put(&request.header, RTA_GATEWAY, address_bits(&gateway) / 8, gateway.bytes);
    return submit(&request, "add a route", err);
}

bool links_add_server_addresses(struct error *err)
{
    struct address v4;
    struct address v6;

    return address_parse(SERVER_ADDRESS, &v4) && address_parse(SERVER_ADDRESS_V6, &v6) &&
           add_address(LOOPBACK_INDEX, v4, 0, err) &&
           (!kernel_has_ipv6() || add_address(LOOPBACK_INDEX, v6, 0, err));
}

/* The two ends get different interface indexes. With equal ones, the kernel would take a second to notice the
 * carrier. */
static unsigned index_of(const struct link *link, enum end end)
{
    return FIRST_INDEX + 2 * link->number + end;
}

static struct address address_of(const struct link *link, enum end end, enum address_family family)
{
    const uint8_t last = (uint8_t)(4 * link->number + end);

    return family == ADDRESS_V4 ? (struct address){family, {198, 51, 100, last}}
                                : (struct address){family, {0x20, 0x01, 0x0d, 0xb8, 0, 1, [15] = last}};
}

static bool set_end_up(const struct link *link, enum end end, struct error *err)
{
    const unsigned index = index_of(link, end);
    union request request;
    struct ifinfomsg *message = begin(&request, RTM_SETLINK, sizeof *message);

    *message = (struct ifinfomsg){.ifi_index = (int)index, .ifi_flags = IFF_UP, .ifi_change = IFF_UP};
    return submit(&request, "bring a veth up", err) &&
           add_address(index, address_of(link, end, ADDRESS_V4), 2, err) &&
           (!kernel_has_ipv6() || add_address(index, address_of(link, end, ADDRESS_V6), 2, err));
}

static bool add_veth(const struct link *link, struct error *err)
{
    union request request;
    struct nlmsghdr *header = &request.header;
    struct ifinfomsg *near = begin(&request, RTM_NEWLINK, sizeof *near);

    near->ifi_index = (int)index_of(link, SANDBOXES_END);
    mnl_attr_put_strz(header, IFLA_IFNAME, "eth0");

    struct nlattr *info = mnl_attr_nest_start(header, IFLA_LINKINFO);
    mnl_attr_put_strz(header, IFLA_INFO_KIND, "veth");

    struct nlattr *data = mnl_attr_nest_start(header, IFLA_INFO_DATA);
    struct nlattr *peer = mnl_attr_nest_start(header, VETH_INFO_PEER);
    struct ifinfomsg *far = mnl_nlmsg_put_extra_header(header, sizeof *far);
    far->ifi_index = (int)index_of(link, STAGES_END);
    mnl_attr_put_u32(header, IFLA_NET_NS_FD, (uint32_t)link->stage);
    mnl_attr_nest_end(header, peer);
    mnl_attr_nest_end(header, data);
    mnl_attr_nest_end(header, info);
    return submit(&request, "make a veth, which needs that module", err);
}

static bool make_sandboxes_end(void *context, struct error *err)
{
    const struct link *link = context;
    const unsigned index = index_of(link, SANDBOXES_END);

    return namespace_make(NS_NETWORK, err) &&
           (mount("/proc/thread-self/ns/net", link->path, NULL, MS_BIND, NULL) == 0 ||
            fail_errno(err, "keep a network namespace at %s", link->path)) &&
           loopback_bring_up(err) && add_veth(link, err) && set_end_up(link, SANDBOXES_END, err) &&
           add_default_route(index, address_of(link, STAGES_END, ADDRESS_V4), err) &&
           (!kernel_has_ipv6() || add_default_route(index, address_of(link, STAGES_END, ADDRESS_V6), err));
}

bool link_make(unsigned number, const char *path, struct error *err)
{
    OWNED_FD stage = namespace_open("/proc/self/ns/net", NS_NETWORK, err);
    struct link link = {number, path, stage};

    return stage >= 0 && file_replace(AT_FDCWD, path, "", 0, 0600, err) &&
           namespace_visit_network(stage, make_sandboxes_end, &link, err) &&
           set_end_up(&link, STAGES_END, err);
}
