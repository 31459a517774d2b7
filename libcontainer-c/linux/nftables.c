#include "libcontainer-c/linux/nftables.h"

#include "base/fd.h"
#include "libcontainer-c/linux/lazy_library.h"

#include <arpa/inet.h>
#include <errno.h>
#include <libmnl/libmnl.h>
#include <libnftnl/chain.h>
#include <libnftnl/expr.h>
#include <libnftnl/rule.h>
#include <libnftnl/table.h>
#include <linux/netfilter.h>
#include <linux/netfilter/nf_tables.h>
#include <string.h>
#include <sys/socket.h>

/* clang-format off */
#define FUNCTIONS(X)                                                                                      \
    X(mnl_cb_run) X(nftnl_batch_begin) X(nftnl_batch_end) X(nftnl_chain_alloc) X(nftnl_chain_free)        \
    X(nftnl_chain_nlmsg_build_payload) X(nftnl_chain_set_s32) X(nftnl_chain_set_str)                      \
    X(nftnl_chain_set_u32) X(nftnl_expr_alloc) X(nftnl_expr_set) X(nftnl_expr_set_u32)                    \
    X(nftnl_nlmsg_build_hdr) X(nftnl_rule_add_expr) X(nftnl_rule_alloc) X(nftnl_rule_free)                \
    X(nftnl_rule_nlmsg_build_payload) X(nftnl_rule_set_str) X(nftnl_table_alloc) X(nftnl_table_free)      \
    X(nftnl_table_nlmsg_build_payload) X(nftnl_table_set_str)
/* clang-format on */

LAZY_LIBRARY(libnftnl, "libnftnl.so.11")

enum { FIRST_BATCH_BYTES = 8192, MOST_MESSAGE_BYTES = 2048 };

/* After connection tracking. */
enum { BEFORE_TRANSLATION = -150 };

struct batch {
    struct libnftnl lib;
    struct arena *arena;
    char *bytes;
    size_t length, room;
    uint32_t messages;
    uint32_t awaited; /* acknowledgements */
    bool broken;      /* out of memory; reported at commit */
    uint16_t family;
    const char *table;
    const char *chain;
    struct nftnl_rule *rule;
};

static void finish_message(struct batch *batch, const struct nlmsghdr *message)
{
    batch->length += NLMSG_ALIGN(message->nlmsg_len);
    if (batch->length + MOST_MESSAGE_BYTES <= batch->room)
        return;
    batch->room *= 2;
    batch->bytes = memcpy(arena_alloc(batch->arena, batch->room, 1), batch->bytes, batch->length);
}

static struct nlmsghdr *begin_message(struct batch *batch, uint16_t type, uint16_t flags)
{
    batch->awaited++;
    return batch->lib.nftnl_nlmsg_build_hdr(batch->bytes + batch->length, type, batch->family,
                                            flags | NLM_F_ACK, batch->messages++);
}

struct batch *batch_begin(struct arena *arena, struct error *err)
{
    struct batch *batch = arena_alloc(arena, 1, sizeof *batch);

    *batch = (struct batch){
        .arena = arena, .bytes = arena_alloc(arena, FIRST_BATCH_BYTES, 1), .room = FIRST_BATCH_BYTES};
    if (!libnftnl_load(&batch->lib, err))
        return NULL;
    finish_message(batch, batch->lib.nftnl_batch_begin(batch->bytes, batch->messages++));
    return batch;
}

/* A warden would keep the library's pages for as long as it waits. */
void batch_close(struct batch **batch)
{
    if (*batch)
        dlclose((*batch)->lib.handle);
}

static void put_table(struct batch *batch, uint16_t family, const char *name, uint16_t type, uint16_t flags)
{
    struct nftnl_table *table = batch->lib.nftnl_table_alloc();

    batch->family = family;
    batch->table = name;
    batch->broken |= !table || batch->lib.nftnl_table_set_str(table, NFTNL_TABLE_NAME, name) < 0;
    if (!table)
        return;

    struct nlmsghdr *message = begin_message(batch, type, flags);
    batch->lib.nftnl_table_nlmsg_build_payload(message, table);
    finish_message(batch, message);
    batch->lib.nftnl_table_free(table);
}

void batch_add_table(struct batch *batch, uint16_t family, const char *name)
{
    put_table(batch, family, name, NFT_MSG_NEWTABLE, NLM_F_CREATE | NLM_F_EXCL);
}

void batch_delete_table(struct batch *batch, uint16_t family, const char *name)
{
    put_table(batch, family, name, NFT_MSG_DELTABLE, 0);
}

static void add_chain(struct batch *batch, const char *name, const char *type, uint32_t hook, uint32_t policy)
{
    struct nftnl_chain *chain = batch->lib.nftnl_chain_alloc();

    batch->chain = name;
    batch->broken |= !chain || batch->lib.nftnl_chain_set_str(chain, NFTNL_CHAIN_TABLE, batch->table) < 0 ||
                     batch->lib.nftnl_chain_set_str(chain, NFTNL_CHAIN_NAME, name) < 0 ||
                     batch->lib.nftnl_chain_set_str(chain, NFTNL_CHAIN_TYPE, type) < 0;
    if (!chain)
        return;
    batch->lib.nftnl_chain_set_u32(chain, NFTNL_CHAIN_HOOKNUM, hook);
    batch->lib.nftnl_chain_set_s32(chain, NFTNL_CHAIN_PRIO, BEFORE_TRANSLATION);
    batch->lib.nftnl_chain_set_u32(chain, NFTNL_CHAIN_POLICY, policy);

    struct nlmsghdr *message = begin_message(batch, NFT_MSG_NEWCHAIN, NLM_F_CREATE | NLM_F_EXCL);
    batch->lib.nftnl_chain_nlmsg_build_payload(message, chain);
    finish_message(batch, message);
    batch->lib.nftnl_chain_free(chain);
}

void batch_add_closed_chain(struct batch *batch, const char *name, uint32_t hook)
{
    add_chain(batch, name, "filter", hook, NF_DROP);
}

void batch_add_translating_chain(struct batch *batch, const char *name, uint32_t hook)
{
    add_chain(batch, name, "nat", hook, NF_ACCEPT);
}

struct setting {
    uint16_t attribute; /* 0 ends the list */
    uint32_t value;
};

#define SETTINGS(...) ((const struct setting[]){__VA_ARGS__, {0}})

static struct nftnl_expr *add_expression(struct batch *batch, const char *kind,
                                         const struct setting *settings)
{
    if (!batch->rule)
        batch->rule = batch->lib.nftnl_rule_alloc();

    struct nftnl_expr *expression = batch->rule ? batch->lib.nftnl_expr_alloc(kind) : NULL;
    if (!expression) {
        batch->broken = true;
        return NULL;
    }
    for (; settings->attribute; settings++)
        batch->lib.nftnl_expr_set_u32(expression, settings->attribute, settings->value);
    batch->lib.nftnl_rule_add_expr(batch->rule, expression);
    return expression;
}

static void compare_register(struct batch *batch, uint32_t operation, const void *value, uint32_t length)
{
    struct nftnl_expr *comparison = add_expression(
        batch, "cmp", SETTINGS({NFTNL_EXPR_CMP_SREG, NFT_REG_1}, {NFTNL_EXPR_CMP_OP, operation}));

    batch->broken |=
        !comparison || batch->lib.nftnl_expr_set(comparison, NFTNL_EXPR_CMP_DATA, value, length) < 0;
}

static void load_register(struct batch *batch, const void *value, uint32_t length)
{
    struct nftnl_expr *load = add_expression(batch, "immediate", SETTINGS({NFTNL_EXPR_IMM_DREG, NFT_REG_1}));

    batch->broken |= !load || batch->lib.nftnl_expr_set(load, NFTNL_EXPR_IMM_DATA, value, length) < 0;
}

void batch_match_meta(struct batch *batch, uint32_t key, const void *value, uint32_t length)
{
    add_expression(batch, "meta", SETTINGS({NFTNL_EXPR_META_KEY, key}, {NFTNL_EXPR_META_DREG, NFT_REG_1}));
    compare_register(batch, NFT_CMP_EQ, value, length);
}

void batch_match_connection(struct batch *batch, uint32_t key, const void *value, uint32_t length)
{
    add_expression(batch, "ct", SETTINGS({NFTNL_EXPR_CT_KEY, key}, {NFTNL_EXPR_CT_DREG, NFT_REG_1}));
    compare_register(batch, NFT_CMP_EQ, value, length);
}

void batch_match_bytes(struct batch *batch, uint32_t header, uint32_t offset, uint32_t comparison,
                       const void *value, uint32_t length)
{
    add_expression(batch, "payload",
                   SETTINGS({NFTNL_EXPR_PAYLOAD_BASE, header}, {NFTNL_EXPR_PAYLOAD_OFFSET, offset},
                            {NFTNL_EXPR_PAYLOAD_LEN, length}, {NFTNL_EXPR_PAYLOAD_DREG, NFT_REG_1}));
    compare_register(batch, comparison, value, length);
}

void batch_mark_connection(struct batch *batch, uint32_t mark)
{
    load_register(batch, &mark, sizeof mark);
    add_expression(batch, "ct", SETTINGS({NFTNL_EXPR_CT_KEY, NFT_CT_MARK}, {NFTNL_EXPR_CT_SREG, NFT_REG_1}));
}

static void put_rule(struct batch *batch)
{
    if (!batch->rule)
        return;
    batch->broken |= batch->lib.nftnl_rule_set_str(batch->rule, NFTNL_RULE_TABLE, batch->table) < 0 ||
                     batch->lib.nftnl_rule_set_str(batch->rule, NFTNL_RULE_CHAIN, batch->chain) < 0;

    struct nlmsghdr *message = begin_message(batch, NFT_MSG_NEWRULE, NLM_F_CREATE | NLM_F_APPEND);
    batch->lib.nftnl_rule_nlmsg_build_payload(message, batch->rule);
    finish_message(batch, message);
    batch->lib.nftnl_rule_free(batch->rule);
    batch->rule = NULL;
}

void batch_end_rule(struct batch *batch, uint32_t verdict)
{
    add_expression(batch, "immediate",
                   SETTINGS({NFTNL_EXPR_IMM_DREG, NFT_REG_VERDICT}, {NFTNL_EXPR_IMM_VERDICT, verdict}));
    put_rule(batch);
}

void batch_end_rule_with_reset(struct batch *batch)
{
    add_expression(batch, "reject", SETTINGS({NFTNL_EXPR_REJECT_TYPE, NFT_REJECT_TCP_RST}));
    put_rule(batch);
}

void batch_end_rule_with_redirect(struct batch *batch, uint16_t port)
{
    load_register(batch, &(uint16_t){htons(port)}, sizeof port);
    add_expression(batch, "redir", SETTINGS({NFTNL_EXPR_REDIR_REG_PROTO_MIN, NFT_REG_1}));
    put_rule(batch);
}

/* The kernel has answered by the time that send returns, so a missing answer is a failure too. */
bool batch_commit(struct batch *batch, struct error *err)
{
    OWNED_FD netlink = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_NETFILTER);

    if (netlink < 0)
        return fail_errno(err, "open a netfilter socket");
    finish_message(batch, batch->lib.nftnl_batch_end(batch->bytes + batch->length, batch->messages++));
    if (batch->broken)
        return fail(err, "could not build the nftables rules");
    if (send(netlink, batch->bytes, batch->length, 0) < 0)
        return fail_errno(err, "send to nftables");
    for (; batch->awaited > 0; batch->awaited--) {
        const ssize_t got = recv(netlink, batch->bytes, batch->room, MSG_DONTWAIT);

        if (got < 0 || batch->lib.mnl_cb_run(batch->bytes, (size_t)got, 0, 0, NULL, NULL) == MNL_CB_ERROR)
            return fail_errno(err, "nftables");
    }
    return true;
}
