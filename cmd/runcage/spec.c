#include "cmd/runcage/verb.h"

#include "base/fd.h"
#include "base/path.h"
#include "spec/template.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

struct spec_flags {
    const char *bundle;
    bool rootless;
};

static bool write_spec(struct call *call, struct error *err)
{
    const struct spec_flags *flags = call->flags;
    const char *path = path_resolve(call->arena, flags->bundle ? flags->bundle : ".", "config.json");
    struct config config;

    if (!config_template(call->arena, flags->rootless, geteuid(), getegid(), &config, err))
        return false;

    const struct bytes text = config_encode(call->arena, &config);
    OWNED_FD fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (fd < 0 && errno == EEXIST)
        return fail(err, "File config.json exists. Remove it first");
    return (fd >= 0 && fd_write_all(fd, text.data, text.length)) || fail_errno(err, "write %s", path);
}

static const struct flag flags[] = {
    FLAG(struct spec_flags, "bundle", "b", "DIR", "the bundle's directory (default: the working directory)",
         bundle),
    FLAG(struct spec_flags, "rootless", NULL, NULL, "map the caller to root in a user namespace", rootless),
    {0},
};

const struct verb verb_spec = {
    .name = "spec",
    .operands = "",
    .summary = "write a config.json to start from",
    .flags = flags,
    .flags_size = sizeof(struct spec_flags),
    .run = write_spec,
};
