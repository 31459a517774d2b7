#include "cmd/runcage/verb.h"

struct mcp_flags {
    string_list rootfs; /* a list, because a plain flag that is empty counts as absent */
    bool cold;
};

static bool serve_mcp(struct call *call, struct error *err)
{
    const struct mcp_flags *flags = call->flags;
    struct service_settings settings = {
        .runtime = call->runtime,
        .log = call->log,
        .mcp = true,
        .pool = !flags->cold,
        .concurrency = 4,
        .per_tenant = 4,
        .queue = 16,
    };

    if (flags->rootfs.count > 0)
        LIST_PUSH(call->arena, settings.bases,
                  (struct pair){DEFAULT_BASE, flags->rootfs.items[flags->rootfs.count - 1]});
    return handover_become(call->arena, "runcage-launcher", &service_settings_schema, &settings, err);
}

#define THIS struct mcp_flags
static const struct flag flags[] = {
    REPEATED_FLAG(THIS, "rootfs", NULL, "DIR", "the base (default: the host's /usr and a small /etc)",
                  rootfs),
    FLAG(THIS, "cold", NULL, NULL, "keep no sandbox ready", cold),
    {0},
};

const struct verb verb_mcp = {
    .name = "mcp",
    .operands = "",
    .summary = "offer a run_code tool to an MCP client, over standard I/O",
    .flags = flags,
    .flags_size = sizeof(THIS),
    .takes_global_flags = true,
    .run = serve_mcp,
};
