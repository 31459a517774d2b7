/* Encodes nftables tables, chains and rules as netlink messages. */
#include "libcontainer-c/linux/nftables.h"

#include "base/fd.h"
#include "libcontainer-c/linux/netlink.h"

#include <arpa/inet.h>
#include <linux/netfilter.h>
#include <linux/netfilter/nf_tables.h>
#include <linux/netfilter/nfnetlink.h>
#include <string.h>
#include <sys/socket.h>

enum { FIRST_BATCH_BYTES = 8192, MAX_MESSAGE_BYTES = 2048 };

/* The priority of runcage's chains: after connection tracking (-200), and before the usual destination NAT
 * (-100). */
enum { BEFORE_TRANSLATION = -150 };

struct batch {
    struct libmnl lib;
    struct arena *arena;
    char *bytes;
    size_t length, room;
    uint32_t messages;
    uint32_t awaited; /* the number of acknowledgements to expect */
    uint16_t family;
    const char *table;
    const char *chain;
    struct nlmsghdr *message;   /* the one being written */
    struct nlattr *expressions; /* non-NULL while the message is a rule */
};

static void begin_message(struct batch *batch, uint16_t type, uint16_t flags, struct nfgenmsg about)
{
    batch->message = batch->lib.mnl_nlmsg_put_header(batch->bytes + batch->length);
    batch->message->nlmsg_type = type;
    batch->message->nlmsg_flags = NLM_F_REQUEST | flags;
    batch->message->nlmsg_seq = batch->messages++;
    *(struct nfgenmsg *)batch->lib.mnl_nlmsg_put_extra_header(batch->message, sizeof about) = about;
}

static void finish_message(struct batch *batch)
{
    batch->length += NLMSG_ALIGN(batch->message->nlmsg_len);
    if (batch->length + MAX_MESSAGE_BYTES <= batch->room)
        return;
    batch->room *= 2;
    batch->bytes = memcpy(arena_alloc(batch->arena, batch->room, 1), batch->bytes, batch->length);
}

static void put_boundary(struct batch *batch, uint16_t which)
{
    begin_message(batch, which, 0, (struct nfgenmsg){.res_id = htons(NFNL_SUBSYS_NFTABLES)});
    finish_message(batch);
}

static void begin_change(struct batch *batch, uint16_t change, uint16_t flags)
{
    batch->awaited++;
    begin_message(batch, NFNL_SUBSYS_NFTABLES << 8 | change, flags | NLM_F_ACK,
                  (struct nfgenmsg){.nfgen_family = (uint8_t)batch->family});
}

static void put_name(const struct batch *batch, uint16_t attribute, const char *name)
{
    batch->lib.mnl_attr_put_strz(batch->message, attribute, name);
}

static void put_number(const struct batch *batch, uint16_t attribute, uint32_t number)
{
    batch->lib.mnl_attr_put_u32(batch->message, attribute, htonl(number));
}

static struct nlattr *open_nest(const struct batch *batch, uint16_t attribute)
{
    return batch->lib.mnl_attr_nest_start(batch->message, attribute);
}

static void close_nest(const struct batch *batch, struct nlattr *nest)
{
    batch->lib.mnl_attr_nest_end(batch->message, nest);
}

struct batch *batch_begin(struct arena *arena, struct error *err)
{
    struct batch *batch = arena_alloc(arena, 1, sizeof *batch);

    *batch = (struct batch){
        .arena = arena, .bytes = arena_alloc(arena, FIRST_BATCH_BYTES, 1), .room = FIRST_BATCH_BYTES};
    if (!libmnl_load(&batch->lib, err))
        return NULL;
    put_boundary(batch, NFNL_MSG_BATCH_BEGIN);
    return batch;
}

/* Unloads libmnl. Otherwise the warden would keep the library's pages in memory for as long as the container
 * runs. */
void batch_close(struct batch **batch)
{
    if (*batch)
        dlclose((*batch)->lib.handle);
}

static void put_table(struct batch *batch, uint16_t family, const char *name, uint16_t change, uint16_t flags)
{
    batch->family = family;
    batch->table = name;
    begin_change(batch, change, flags);
    put_name(batch, NFTA_TABLE_NAME, name);
    finish_message(batch);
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
    batch->chain = name;
    begin_change(batch, NFT_MSG_NEWCHAIN, NLM_F_CREATE | NLM_F_EXCL);
    put_name(batch, NFTA_CHAIN_TABLE, batch->table);
    put_name(batch, NFTA_CHAIN_NAME, name);
    put_name(batch, NFTA_CHAIN_TYPE, type);
    put_number(batch, NFTA_CHAIN_POLICY, policy);

    struct nlattr *place = open_nest(batch, NFTA_CHAIN_HOOK);
    put_number(batch, NFTA_HOOK_HOOKNUM, hook);
    put_number(batch, NFTA_HOOK_PRIORITY, (uint32_t)BEFORE_TRANSLATION);
    close_nest(batch, place);
    finish_message(batch);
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

/* The value that an expression compares with or loads: the bytes at `value`, or `verdict` if `value` is
 * NULL. */
struct operand {
    uint16_t attribute;
    const void *value;
    uint32_t length;
    uint32_t verdict;
};

static void put_operand(const struct batch *batch, const struct operand *operand)
{
    struct nlattr *data = open_nest(batch, operand->attribute);

    if (operand->value) {
        batch->lib.mnl_attr_put(batch->message, NFTA_DATA_VALUE, operand->length, operand->value);
    } else {
        struct nlattr *verdict = open_nest(batch, NFTA_DATA_VERDICT);

        put_number(batch, NFTA_VERDICT_CODE, operand->verdict);
        close_nest(batch, verdict);
    }
    close_nest(batch, data);
}

static void finish_rule(struct batch *batch)
{
    close_nest(batch, batch->expressions);
    batch->expressions = NULL;
    finish_message(batch);
}

/* Adds an expression to the current rule, and begins a rule if there is none. `operand` may be NULL. */
static void add_expression(struct batch *batch, const char *kind, const struct setting *settings,
                           const struct operand *operand)
{
    if (!batch->expressions) {
        begin_change(batch, NFT_MSG_NEWRULE, NLM_F_CREATE | NLM_F_APPEND);
        put_name(batch, NFTA_RULE_TABLE, batch->table);
        put_name(batch, NFTA_RULE_CHAIN, batch->chain);
        batch->expressions = open_nest(batch, NFTA_RULE_EXPRESSIONS);
    }

    struct nlattr *expression = open_nest(batch, NFTA_LIST_ELEM);
    put_name(batch, NFTA_EXPR_NAME, kind);

    struct nlattr *data = open_nest(batch, NFTA_EXPR_DATA);
    for (; settings->attribute; settings++)
        put_number(batch, settings->attribute, settings->value);
    if (operand)
        put_operand(batch, operand);
    close_nest(batch, data);
    close_nest(batch, expression);
}

static void compare_register(struct batch *batch, uint32_t operation, const void *value, uint32_t length)
{
    add_expression(batch, "cmp", SETTINGS({NFTA_CMP_SREG, NFT_REG_1}, {NFTA_CMP_OP, operation}),
                   &(struct operand){.attribute = NFTA_CMP_DATA, .value = value, .length = length});
}

static void load_register(struct batch *batch, const void *value, uint32_t length)
{
    add_expression(batch, "immediate", SETTINGS({NFTA_IMMEDIATE_DREG, NFT_REG_1}),
                   &(struct operand){.attribute = NFTA_IMMEDIATE_DATA, .value = value, .length = length});
}

void batch_match_meta(struct batch *batch, uint32_t key, const void *value, uint32_t length)
{
    add_expression(batch, "meta", SETTINGS({NFTA_META_KEY, key}, {NFTA_META_DREG, NFT_REG_1}), NULL);
    compare_register(batch, NFT_CMP_EQ, value, length);
}

void batch_match_connection(struct batch *batch, uint32_t key, const void *value, uint32_t length)
{
    add_expression(batch, "ct", SETTINGS({NFTA_CT_KEY, key}, {NFTA_CT_DREG, NFT_REG_1}), NULL);
    compare_register(batch, NFT_CMP_EQ, value, length);
}

void batch_match_bytes(struct batch *batch, uint32_t header, uint32_t offset, uint32_t comparison,
                       const void *value, uint32_t length)
{
    add_expression(batch, "payload",
                   SETTINGS({NFTA_PAYLOAD_BASE, header}, {NFTA_PAYLOAD_OFFSET, offset},
                            {NFTA_PAYLOAD_LEN, length}, {NFTA_PAYLOAD_DREG, NFT_REG_1}),
                   NULL);
    compare_register(batch, comparison, value, length);
}

void batch_mark_connection(struct batch *batch, uint32_t mark)
{
    load_register(batch, &mark, sizeof mark);
    add_expression(batch, "ct", SETTINGS({NFTA_CT_KEY, NFT_CT_MARK}, {NFTA_CT_SREG, NFT_REG_1}), NULL);
}

void batch_end_rule(struct batch *batch, uint32_t verdict)
{
    add_expression(batch, "immediate", SETTINGS({NFTA_IMMEDIATE_DREG, NFT_REG_VERDICT}),
                   &(struct operand){.attribute = NFTA_IMMEDIATE_DATA, .verdict = verdict});
    finish_rule(batch);
}

void batch_end_rule_with_reset(struct batch *batch)
{
    add_expression(batch, "reject", SETTINGS({NFTA_REJECT_TYPE, NFT_REJECT_TCP_RST}), NULL);
    finish_rule(batch);
}

void batch_end_rule_with_redirect(struct batch *batch, uint16_t port)
{
    load_register(batch, &(uint16_t){htons(port)}, sizeof port);
    add_expression(batch, "redir", SETTINGS({NFTA_REDIR_REG_PROTO_MIN, NFT_REG_1}), NULL);
    finish_rule(batch);
}

/* The kernel handles the batch before send returns, so there is no need to wait, and a missing
 * acknowledgement is a failure. */
bool batch_commit(struct batch *batch, struct error *err)
{
    OWNED_FD netlink = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_NETFILTER);

    if (netlink < 0)
        return fail_errno(err, "open a netfilter socket");
    put_boundary(batch, NFNL_MSG_BATCH_END);
    if (send(netlink, batch->bytes, batch->length, 0) < 0)
        return fail_errno(err, "send to nftables");
    for (; batch->awaited > 0; batch->awaited--) {
        const ssize_t got = recv(netlink, batch->bytes, batch->room, MSG_DONTWAIT);

        if (got < 0 || batch->lib.mnl_cb_run(batch->bytes, (size_t)got, 0, 0, NULL, NULL) == MNL_CB_ERROR)
            return fail_errno(err, "nftables");
    }
    return true;
}
