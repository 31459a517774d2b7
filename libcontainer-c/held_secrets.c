/* The secrets that a container was granted, held in its warden's memory. An exec takes them from there, so
 * that it has and hides the values that the container has, whatever has become of their files. */
#include "libcontainer-c/lifecycle.h"

#include "base/fd.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>

/* Followed by the name, the stand-in and the content, each with a NUL. */
struct header {
    uint32_t as, name_bytes, stand_in_bytes, content_bytes, value_bytes;
};

static size_t room_for(const struct header *header)
{
    return sizeof *header + header->name_bytes + header->stand_in_bytes + header->content_bytes + 3;
}

static struct header header_of(const struct granted_secret *secret)
{
    return (struct header){secret->as, (uint32_t)strlen(secret->name), (uint32_t)strlen(secret->stand_in),
                           (uint32_t)secret->content.length, (uint32_t)secret->value.length};
}

bool secrets_hold(struct execution *execution, struct error *err)
{
    const granted_list secrets = execution->admission.verdict.plan.secrets;
    OWNED_ARENA arena = {0};
    struct bytes all = {0};

    if (secrets.count == 0)
        return true;
    FOR_EACH (secret, secrets) {
        const struct header header = header_of(secret);

        all.length += room_for(&header);
    }

    char *end = all.data = arena_alloc(&arena, all.length, 1);
    FOR_EACH (secret, secrets) {
        const struct header header = header_of(secret);

        end = stpcpy(stpcpy(mempcpy(end, &header, sizeof header), secret->name) + 1, secret->stand_in) + 1;
        end = (char *)mempcpy(end, secret->content.data, secret->content.length) + 1;
    }
    execution->warden.secrets = file_in_memory("secrets", all, err);
    if (execution->warden.secrets >= 0)
        execution->container.record.secrets_fd = (uint32_t)execution->warden.secrets;
    return execution->warden.secrets >= 0;
}

static bool unpack(struct arena *arena, struct bytes all, struct plan *plan, struct error *err)
{
    struct header header;

    for (size_t at = 0; at < all.length; at += room_for(&header)) {
        if (all.length - at < sizeof header ||
            all.length - at < room_for(memcpy(&header, all.data + at, sizeof header)))
            return fail(err, "the warden's secrets are cut short");

        const char *name = all.data + at + sizeof header;
        const char *stand_in = name + header.name_bytes + 1;
        char *content = all.data + at + room_for(&header) - header.content_bytes - 1;
        LIST_PUSH(arena, plan->secrets,
                  (struct granted_secret){.name = name,
                                          .as = (enum secret_form)header.as,
                                          .content = {content, header.content_bytes},
                                          .value = {content, header.value_bytes},
                                          .stand_in = stand_in});
    }
    return true;
}

bool secrets_recall(const struct container *container, struct plan *plan, struct error *err)
{
    const struct record *record = &container->record;
    struct bytes all;

    if (record->secrets_fd == 0)
        return true;

    OWNED_FD found = open(
        arena_format(container->arena, "/proc/%" PRId64 "/fd/%u", record->warden.pid, record->secrets_fd),
        O_PATH | O_CLOEXEC);
    if (found < 0 || !process_is_alive(record->warden))
        return fail(err, "cannot exec in a stopped container");
    return file_read(container->arena, AT_FDCWD, fd_link(found).path, SIZE_MAX / 16, &all, err) &&
           unpack(container->arena, all, plan, err);
}
