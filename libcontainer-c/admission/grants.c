#include "libcontainer-c/admission/grants.h"

#include "base/fd.h"
#include "base/path.h"

#include <fcntl.h>
#include <string.h>

enum { LEAST_SECRET_BYTES = 4 };

/* A file usually ends in a newline that is no part of the secret. */
static bool read_secret(struct arena *arena, const struct secret *secret, struct granted_secret *granted,
                        struct error *err)
{
    *granted = (struct granted_secret){
        .name = secret->name, .as = secret->as, .stand_in = arena_format(arena, "[secret %s]", secret->name)};
    if (!file_read(arena, AT_FDCWD, secret->file, MOST_SECRET_BYTES, &granted->content, err))
        return false;
    granted->value = granted->content;
    while (granted->value.length > 0 && granted->value.data[granted->value.length - 1] &&
           strchr("\r\n", granted->value.data[granted->value.length - 1]))
        granted->value.length--;
    if (granted->value.length < LEAST_SECRET_BYTES)
        return fail(err, "%s holds fewer than %d bytes, which could not be told from ordinary output",
                    secret->file, LEAST_SECRET_BYTES);
    return secret->as != SECRET_AS_ENV || !memchr(granted->value.data, '\0', granted->value.length) ||
           fail(err, "%s holds a NUL, which no variable can", secret->file);
}

bool secrets_read(struct arena *arena, const struct profile *profile, struct plan *plan, struct error *err)
{
    if (!plan->enforced || plan->idle)
        return true;
    FOR_EACH (secret, profile->secrets) {
        struct granted_secret granted;

        if (!read_secret(arena, secret, &granted, err))
            return fail_within(err, "secrets.%s", secret->name);
        LIST_PUSH(arena, plan->secrets, granted);
    }
    return true;
}

static void add_mount(struct arena *arena, struct plan *plan, const char *place, struct supplied_files files)
{
    struct supplied_files *kept = arena_alloc(arena, 1, sizeof files);
    struct mount mount = {
        .destination = place, .type = "tmpfs", .source = path_leaf(place), .supplied = kept};

    *kept = files;
    mount_options_add(arena, &mount.options, "ro,nosuid,nodev,mode=755,size=0,nr_inodes=0");
    LIST_PUSH(arena, plan->config.mounts, mount);
}

void plan_supply(struct arena *arena, struct plan *plan, const char *place, struct supplied_files files)
{
    if (files.count > 0)
        add_mount(arena, plan, place, files);
}

void plan_supply_later(struct arena *arena, struct plan *plan, const char *place)
{
    add_mount(arena, plan, place, (struct supplied_files){0});
}

struct supplied_files secret_files(struct arena *arena, const struct plan *plan)
{
    struct supplied_files files = {0};

    FOR_EACH (secret, plan->secrets)
        if (secret->as == SECRET_AS_FILE)
            LIST_PUSH(
                arena, files,
                (struct supplied_file){.path = secret->name, .mode = S_IFREG, .content = secret->content});
    return files;
}
