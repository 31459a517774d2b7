/* The secrets that a container was granted, held in its warden's memory. An exec takes them from there, so
 * that it has and hides the values that the container has, whatever has become of their files. */
#include "libcontainer-c/sandbox/internal.h"

#include "base/fd.h"
#include "base/parts.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>

enum { NAME, FORM, STAND_IN, CONTENT, VALUE, PARTS_OF_SECRET };

bool secrets_hold(struct process *init, struct error *err)
{
    OWNED_ARENA arena = {0};
    part_list parts = {0};

    fd_close(&init->warden.secrets);
    FOR_EACH (secret, init->sandbox->plan->secrets) {
        const struct bytes its[PARTS_OF_SECRET] = {
            [NAME] = part_of_text(secret->name),
            [FORM] = {(char *)&secret->as, sizeof secret->as},
            [STAND_IN] = part_of_text(secret->stand_in),
            [CONTENT] = secret->content,
            [VALUE] = secret->value,
        };

        FOR_EACH_IN_ARRAY (part, its)
            LIST_PUSH(&arena, parts, *part);
    }
    if (parts.count == 0)
        return true;
    init->warden.secrets = file_in_memory("secrets", parts_pack(&arena, parts), err);
    if (init->warden.secrets >= 0)
        init->sandbox->container.record.secrets_fd = (uint32_t)init->warden.secrets;
    return init->warden.secrets >= 0;
}

static bool unpack(struct arena *arena, struct bytes all, granted_list *secrets, struct error *err)
{
    part_list parts;

    if (!parts_unpack(arena, all, &parts, err))
        return false;
    for (size_t first = 0; first + PARTS_OF_SECRET <= parts.count; first += PARTS_OF_SECRET) {
        const struct bytes *its = &parts.items[first];
        struct granted_secret secret = {.name = its[NAME].data,
                                        .content = its[CONTENT],
                                        .value = its[VALUE],
                                        .stand_in = its[STAND_IN].data};

        memcpy(&secret.as, its[FORM].data, sizeof secret.as);
        LIST_PUSH(arena, *secrets, secret);
    }
    return true;
}

bool secrets_recall(const struct container *container, granted_list *secrets, struct error *err)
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
           unpack(container->arena, all, secrets, err);
}
