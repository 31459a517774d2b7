/* Moves a network interface over rtnetlink, and restores the addresses that the kernel drops in the move. */
#include "libcontainer-c/linux/net_devices.h"

#include "base/fd.h"
#include "base/text.h"
#include "libcontainer-c/linux/namespace.h"
#include "libcontainer-c/linux/netlink.h"

#include <linux/rtnetlink.h>
#include <net/if.h>
#include <string.h>

enum { BUFFER_BYTES = 32768 };

struct move {
    struct libmnl lib;
    struct arena *arena;
    const char *name;
    unsigned index;
    LIST(struct bytes) addresses; /* the kernel's RTM_NEWADDR message for each address */
    string_list names_inside;
};

static bool netlink_call(int netlink, const struct nlmsghdr *request, mnl_cb_t on_answer, struct move *move)
{
    char *buffer = arena_alloc(move->arena, BUFFER_BYTES, 1);
    int result = send(netlink, request, request->nlmsg_len, 0) < 0 ? MNL_CB_ERROR : MNL_CB_OK;

    while (result == MNL_CB_OK) {
        const ssize_t got = recv(netlink, buffer, BUFFER_BYTES, 0);

        result = got <= 0 ? MNL_CB_ERROR : move->lib.mnl_cb_run(buffer, (size_t)got, 0, 0, on_answer, move);
    }
    return result == MNL_CB_STOP;
}

static struct nlmsghdr *begin(struct move *move, uint16_t type, uint16_t flags)
{
    struct nlmsghdr *request = move->lib.mnl_nlmsg_put_header(arena_alloc(move->arena, 1024, 1));

    request->nlmsg_type = type;
    request->nlmsg_flags = NLM_F_REQUEST | flags;
    return request;
}

static int keep_address(const struct nlmsghdr *answer, void *context)
{
    struct move *move = context;
    const struct ifaddrmsg *address = move->lib.mnl_nlmsg_get_payload(answer);

    if (address->ifa_index == move->index && (address->ifa_flags & IFA_F_PERMANENT) &&
        address->ifa_scope == RT_SCOPE_UNIVERSE)
        LIST_PUSH(move->arena, move->addresses,
                  (struct bytes){arena_strndup(move->arena, (const char *)answer, answer->nlmsg_len),
                                 answer->nlmsg_len});
    return MNL_CB_OK;
}

static struct nlmsghdr *begin_link_change(struct move *move, unsigned flags)
{
    struct nlmsghdr *request = begin(move, RTM_NEWLINK, NLM_F_ACK);
    struct ifinfomsg *link = move->lib.mnl_nlmsg_put_extra_header(request, sizeof *link);

    *link = (struct ifinfomsg){.ifi_index = (int)move->index, .ifi_flags = flags, .ifi_change = IFF_UP};
    return request;
}

static bool move_interface(struct move *move, int target)
{
    OWNED_FD netlink = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);
    struct nlmsghdr *list = begin(move, RTM_GETADDR, NLM_F_DUMP);
    struct nlmsghdr *change = begin_link_change(move, 0);

    move->lib.mnl_nlmsg_put_extra_header(list, sizeof(struct ifaddrmsg));
    move->lib.mnl_attr_put_u32(change, IFLA_NET_NS_FD, (uint32_t)target);
    move->lib.mnl_attr_put_strz(change, IFLA_IFNAME, move->name);
    return netlink >= 0 && netlink_call(netlink, list, keep_address, move) &&
           netlink_call(netlink, change, NULL, move);
}

/* Lists the container's interfaces before the move, or with `find_moved` finds the one that has appeared
 * since. The moved interface cannot be looked up directly: its index changes if it was taken, and its name
 * may be a pattern such as "eth%d". */
static bool list_names(struct move *move, bool find_moved)
{
    struct if_nameindex *interfaces = if_nameindex();

    for (const struct if_nameindex *each = interfaces; each && each->if_name; each++) {
        if (!find_moved)
            LIST_PUSH(move->arena, move->names_inside, arena_strdup(move->arena, each->if_name));
        else if (!strings_contain(move->names_inside, each->if_name))
            move->index = each->if_index;
    }
    if (!interfaces)
        return false;
    if_freenameindex(interfaces);
    return true;
}

static bool restore_inside(struct move *move)
{
    OWNED_FD netlink = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);

    if (netlink < 0 || !list_names(move, true))
        return false;
    FOR_EACH (saved, move->addresses) {
        const struct nlmsghdr *old = (const struct nlmsghdr *)(const void *)saved->data;
        struct nlmsghdr *request = begin(move, RTM_NEWADDR, NLM_F_ACK | NLM_F_CREATE | NLM_F_REPLACE);
        struct ifaddrmsg *address = move->lib.mnl_nlmsg_put_extra_header(request, sizeof *address);

        *address = *(const struct ifaddrmsg *)move->lib.mnl_nlmsg_get_payload(old);
        address->ifa_index = move->index;
        for (const struct nlattr *attribute = move->lib.mnl_nlmsg_get_payload_offset(old, sizeof *address);
             move->lib.mnl_attr_ok(attribute, (int)(saved->data + saved->length - (const char *)attribute));
             attribute = move->lib.mnl_attr_next(attribute)) {
            const uint16_t type = move->lib.mnl_attr_get_type(attribute);

            if (type == IFA_ADDRESS || type == IFA_LOCAL || type == IFA_BROADCAST)
                move->lib.mnl_attr_put(request, type, move->lib.mnl_attr_get_payload_len(attribute),
                                       move->lib.mnl_attr_get_payload(attribute));
        }
        if (!netlink_call(netlink, request, NULL, move))
            return false;
    }
    return netlink_call(netlink, begin_link_change(move, IFF_UP), NULL, move);
}

static bool note_names(void *move, struct error *err)
{
    return list_names(move, false) || fail_errno(err, "list the container's interfaces");
}

static bool finish_inside(void *move, struct error *err)
{
    return restore_inside(move) || fail_errno(err, "set it up inside");
}

static bool move_one(const struct net_device *device, int target, struct error *err)
{
    OWNED_ARENA arena = {0};
    struct move move = {.arena = &arena,
                        .name = text_is_empty(device->name) ? device->host_name : device->name,
                        .index = if_nametoindex(device->host_name)};

    if (move.index == 0)
        return fail(err, "the host has no such interface");
    if (strlen(move.name) >= IF_NAMESIZE)
        return fail(err, "the name \"%s\" is too long", move.name);
    if (!libmnl_load(&move.lib, err) || !namespace_visit_network(target, note_names, &move, err))
        return false;
    if (strings_contain(move.names_inside, move.name))
        return fail(err, "the container has an interface \"%s\" already", move.name);
    return (move_interface(&move, target) || fail_errno(err, "move it")) &&
           namespace_visit_network(target, finish_inside, &move, err);
}

bool net_devices_move(const struct config *config, pid_t container, struct error *err)
{
    char path[64];

    if (config->net_devices.count == 0)
        return true;
    text_format(path, sizeof path, "/proc/%d/ns/net", container);

    OWNED_FD target = namespace_open(path, NS_NETWORK, err);
    FOR_EACH (device, config->net_devices)
        if (target < 0 || !move_one(device, target, err))
            return fail_within(err, "linux.netDevices.%s", device->host_name);
    return true;
}
