#include "cmd/runcage/verb.h"

#include "base/fd.h"
#include "cmd/runcage/flag_quantity.h"
#include "libcontainer-c/admission/image.h"
#include "libcontainer-c/admission/once.h"
#include "libcontainer-c/sandbox/artifact_directories.h"

#include <sys/stat.h>

struct mcp_flags {
    string_list rootfs, image, workspace,
        artifacts; /* as lists, because a plain flag that is empty counts as absent */
    const char *answer_within;
    bool cold, session;
};

/* The session's sandbox is made only for its first call, so a mistake in these paths is caught here. */
static bool read_directories(struct arena *arena, const struct mcp_flags *flags,
                             struct service_settings *settings, struct error *err)
{
    struct stat status;

    if (flags->workspace.count > 1 || flags->artifacts.count > 1)
        return fail(err, "give --workspace and --artifacts at most once");
    FOR_EACH (path, flags->workspace) {
        settings->workspace = fd_real_path(arena, *path, 0);
        if (!settings->workspace || stat(settings->workspace, &status) < 0)
            return fail_errno(err, "--workspace %s", *path);
        if (!S_ISDIR(status.st_mode))
            return fail(err, "--workspace %s: not a directory", *path);
    }
    FOR_EACH (path, flags->artifacts) {
        if (!**path)
            return fail(err, "--artifacts needs a directory");
        settings->artifacts = runtime_absolute(arena, *path);
        if (!artifacts_prepare_directory(settings->artifacts, err))
            return false;
    }
    return true;
}

static bool serve_mcp(struct call *call, struct error *err)
{
    const struct mcp_flags *flags = call->flags;
    const bool session = flags->session || flags->workspace.count > 0;
    struct service_settings settings = {
        .runtime = call->runtime,
        .log = call->log,
        .mcp = true,
        .session = session,
        .answer_within_ms = 50000, /* The official clients give up after 60 s. */
        .pool = !flags->cold && !session,
        .concurrency = 4,
        .per_tenant = 4,
        .queue = 16,
    };

    if (session && !settings.runtime.profile)
        settings.runtime.profile = LASTING_PROFILE;
    if (!flag_quantity("answer-within", flags->answer_within, UNIT_DURATION, 1, DAY_MS,
                       &settings.answer_within_ms, err) ||
        !read_directories(call->arena, flags, &settings, err))
        return false;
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
    FLAG(THIS, "session", NULL, NULL, "offer tools that share one lasting sandbox", session),
    REPEATED_FLAG(THIS, "workspace", NULL, "DIR",
                  "a session, with a private copy of this folder at /workspace", workspace),
    REPEATED_FLAG(THIS, "artifacts", NULL, "DIR", "also save the files of /output below this folder",
                  artifacts),
    FLAG(THIS, "answer-within", NULL, "TIME", "after which a long call returns what it has (default: 50s)",
         answer_within),
    FLAG(THIS, "cold", NULL, NULL, "keep no sandbox ready", cold),
    {0},
};

const struct verb verb_mcp = {
    .name = "mcp",
    .operands = "",
    .summary = "offer tools that run code to an MCP client, over standard I/O",
    .flags = flags,
    .flags_size = sizeof(THIS),
    .takes_global_flags = true,
    .run = serve_mcp,
};
