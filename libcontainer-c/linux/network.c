#include "libcontainer-c/linux/network.h"

#include "base/fd.h"
#include "libcontainer-c/linux/namespace.h"
#include "libcontainer-c/linux/nftables.h"

#include <arpa/inet.h>
#include <errno.h>
#include <linux/netfilter.h>
#include <linux/netfilter/nf_tables.h>
#include <net/if.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* <linux/netfilter_arp.h> has these, but clashes with <net/if.h>. */
enum { ARP_INPUT, ARP_OUTPUT };
enum { LOOPBACK_INDEX = 1, DESTINATION_IN_IPV4 = 16 };

bool loopback_bring_up(struct error *err)
{
    struct ifreq request = {.ifr_name = "lo", .ifr_flags = IFF_UP | IFF_LOOPBACK | IFF_RUNNING};
    OWNED_FD fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);

    return (fd >= 0 && ioctl(fd, SIOCSIFFLAGS, &request) == 0) ||
           fail_errno(err, "bring up the loopback interface");
}

static void accept_loopback(struct batch *batch, uint32_t interface_key)
{
    batch_match_meta(batch, interface_key, &(uint32_t){LOOPBACK_INDEX}, sizeof(uint32_t));
    batch_end_rule(batch, NF_ACCEPT);
}

/* Docker listens here, inside the namespace, and forwards queries from outside it. */
static void drop_docker_resolver(struct batch *batch)
{
    batch_match_meta(batch, NFT_META_NFPROTO, &(uint8_t){NFPROTO_IPV4}, 1);
    batch_match_header(batch, DESTINATION_IN_IPV4, (const uint8_t[]){127, 0, 0, 11}, 4);
    batch_end_rule(batch, NF_DROP);
}

/* A dropped connection attempt would hang for minutes; a reset fails it at once. */
static void reset_tcp(struct batch *batch)
{
    batch_match_meta(batch, NFT_META_L4PROTO, &(uint8_t){IPPROTO_TCP}, 1);
    batch_end_rule_with_reset(batch);
}

static const char *table_name(struct arena *arena, const char *execution)
{
    return arena_format(arena, "runcage-%s", execution);
}

bool seal_apply(const char *execution, struct error *err)
{
    OWNED_ARENA arena = {0};
    OWNED_FD netlink = nftables_connect(err);
    struct batch *batch = batch_begin(&arena);

    batch_add_table(batch, NFPROTO_INET, table_name(&arena, execution));
    batch_add_closed_chain(batch, "output", NF_INET_LOCAL_OUT);
    drop_docker_resolver(batch);
    accept_loopback(batch, NFT_META_OIF);
    reset_tcp(batch);
    batch_add_closed_chain(batch, "input", NF_INET_LOCAL_IN);
    accept_loopback(batch, NFT_META_IIF);
    batch_add_closed_chain(batch, "forward", NF_INET_FORWARD);

    batch_add_table(batch, NFPROTO_ARP, table_name(&arena, execution));
    batch_add_closed_chain(batch, "output", ARP_OUTPUT);
    batch_add_closed_chain(batch, "input", ARP_INPUT);
    return (netlink >= 0 && batch_commit(batch, netlink, err)) ||
           fail_within(err, "seal the network, which needs nftables in the kernel");
}

static bool delete_tables(const char *execution, struct error *err)
{
    OWNED_ARENA arena = {0};
    OWNED_FD netlink = nftables_connect(err);
    struct batch *batch = batch_begin(&arena);

    batch_delete_table(batch, NFPROTO_INET, table_name(&arena, execution));
    batch_delete_table(batch, NFPROTO_ARP, table_name(&arena, execution));
    return netlink >= 0 && (batch_commit(batch, netlink, err) || err->code == ENOENT);
}

/* In a child, because a rootless caller could enter the namespace but never come back. */
bool seal_remove(int fd, const char *execution, struct error *err)
{
    int status = 0;
    const pid_t child = fork();

    if (child == 0)
        _exit(namespace_join(fd, NS_NETWORK, err) && delete_tables(execution, err) ? 0
              : err->code                                                          ? err->code
                                                                                   : EIO);
    if (child > 0 && TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) == child)
        errno = WIFEXITED(status) ? WEXITSTATUS(status) : EINTR;
    return errno == 0 || fail_errno(err, "remove the network seal");
}
