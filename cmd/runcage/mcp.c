#include "cmd/runcage/verb.h"

#include "libcontainer-c/admission/image.h"

struct mcp_flags {
    string_list rootfs, image; /* as lists, because a plain flag that is empty counts as absent */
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
    if (flags->image.count > 0) {
        const char *image = flags->image.items[flags->image.count - 1];

        if (flags->rootfs.count > 0)
            return fail(err, "give either --image or --rootfs");
        if (!image_base_obtain(image, err))
            return fail_within(err, "--image");
        LIST_PUSH(call->arena, settings.bases,
                  (struct pair){DEFAULT_BASE, arena_format(call->arena, IMAGE_BASE "%s", image)});
    }
    return handover_become(call->arena, "runcage-launcher", &service_settings_schema, &settings, err);
}

#define THIS struct mcp_flags
static const struct flag flags[] = {
    REPEATED_FLAG(THIS, "rootfs", NULL, "DIR", "the base (default: the host's /usr and a small /etc)",
                  rootfs),
    REPEATED_FLAG(THIS, "image", NULL, "REF", "the base: a stored image or snapshot, or an image to pull",
                  image),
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
