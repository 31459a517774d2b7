/* Every lasting sandbox has the users `root` and `user`, as E2B's do, whatever its base. The entries that a
 * base lacks are added in the sandbox's own layer, and those that it has are left as they are. */
#include "libcontainer-c/storage/layers.h"

#include "base/fd.h"
#include "base/number.h"
#include "base/path.h"
#include "base/text.h"
#include "libcontainer-c/linux/user_namespace.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

enum { MAX_DATABASE_BYTES = 4 << 20, FIRST_USER_ID = 1000, LAST_USER_ID = 60000 };

struct entry {
    const char *name;
    uint32_t id, group; /* `group` is set only in /etc/passwd */
};

/* /etc/passwd or /etc/group. */
struct database {
    const char *path;
    const char *text;
    LIST(struct entry) entries;
    bool changed;
};

static bool parse_id(const char *field, uint32_t *id)
{
    uint64_t number = 0;
    const bool valid = field && number_parse_u64(field, &number) && number < UINT32_MAX;

    *id = valid ? (uint32_t)number : 0;
    return valid;
}

static bool read_database(const struct setup *setup, struct database *database, struct error *err)
{
    OWNED_FD file = rootfs_read_regular(setup->root, database->path, err);
    struct bytes content;

    database->text = "";
    if (file < 0)
        return err->code == ENOENT;
    if (!file_read_fd(setup->arena, file, database->path, MAX_DATABASE_BYTES, &content, err))
        return false;

    const bool is_whole = content.length == 0 || content.data[content.length - 1] == '\n';
    database->text = arena_format(setup->arena, "%s%s", content.data, is_whole ? "" : "\n");
    for (char *line; (line = strsep(&content.data, "\n"));) {
        struct entry entry = {.name = strsep(&line, ":")};

        (void)strsep(&line, ":");
        if (!parse_id(strsep(&line, ":"), &entry.id))
            continue;
        parse_id(strsep(&line, ":"), &entry.group);
        LIST_PUSH(setup->arena, database->entries, entry);
    }
    return true;
}

static const struct entry *find_name(const struct database *database, const char *name)
{
    FOR_EACH (entry, database->entries)
        if (text_equal(entry->name, name))
            return entry;
    return NULL;
}

static uint32_t choose_id(struct arena *arena, const struct database *database)
{
    bool *taken = arena_alloc(arena, LAST_USER_ID + 1, sizeof *taken);
    uint32_t id = FIRST_USER_ID;

    FOR_EACH (entry, database->entries)
        if (entry->id <= LAST_USER_ID)
            taken[entry->id] = true;
    while (id < LAST_USER_ID && taken[id])
        id++;
    return id;
}

static void add_line(struct arena *arena, struct database *database, const char *line)
{
    database->text = arena_format(arena, "%s%s\n", database->text, line);
    database->changed = true;
}

static bool write_database(const struct setup *setup, const struct database *database, struct error *err)
{
    if (!database->changed)
        return true;

    OWNED_FD etc = rootfs_make(setup->root, path_parent(setup->arena, database->path), NODE_DIRECTORY, err);
    return etc >= 0 &&
           file_replace(etc, path_leaf(database->path), database->text, strlen(database->text), 0644, err);
}

/* The host base's /usr is not mounted in the root yet, so it is looked at separately. */
static bool has_program(const struct setup *setup, const char *path)
{
    struct error absent;
    OWNED_FD program = rootfs_open(setup->root, path, &absent);

    FOR_EACH (mount, setup->config->mounts)
        if (program < 0 && text_equal(mount->destination, "/usr"))
            program = rootfs_open(setup->trees[mount - setup->config->mounts.items], path, &absent);
    return program >= 0;
}

static struct entry add_entries(const struct setup *setup, struct database *users, struct database *groups)
{
    OWNED_ARENA scratch = {0};
    struct arena *arena = setup->arena;
    const struct entry *known = find_name(users, "user");
    const struct entry *group = find_name(groups, "user");
    const char *shell = has_program(setup, "/bin/bash") ? "/bin/bash" : "/bin/sh";

    if (!find_name(users, "root"))
        add_line(arena, users, arena_format(arena, "root:*:0:0:root:/root:%s", shell));
    if (!find_name(groups, "root"))
        add_line(arena, groups, "root:x:0:");
    if (known)
        return *known;

    const struct entry user = {.id = choose_id(&scratch, users),
                               .group = group ? group->id : choose_id(&scratch, groups)};
    add_line(arena, users, arena_format(arena, "user:*:%u:%u::" USER_HOME ":%s", user.id, user.group, shell));
    if (!group)
        add_line(arena, groups, arena_format(arena, "user:x:%u:", user.group));
    return user;
}

static bool hand_over(const struct setup *setup, const char *path, struct entry user, mode_t mode,
                      struct error *err)
{
    OWNED_FD directory = rootfs_make(setup->root, path, NODE_DIRECTORY, err);

    /* If the sandbox does not map the base's `user`, nobody can be that user. */
    if (!id_on_host(setup->launch->ids.uids, user.id, &(uint32_t){0}) ||
        !id_on_host(setup->launch->ids.gids, user.group, &(uint32_t){0}))
        user.id = user.group = 0;
    return directory >= 0 && ids_on_host(setup, &user.id, &user.group, err) &&
           ((fchownat(directory, "", user.id, user.group, AT_EMPTY_PATH) == 0 &&
             fchmodat(directory, ".", mode, 0) == 0) ||
            fail_errno(err, "hand %s to it", path));
}

static bool write_if_absent(const struct setup *setup, const char *path, const char *text, struct error *err)
{
    OWNED_FD directory = rootfs_make(setup->root, path_parent(setup->arena, path), NODE_DIRECTORY, err);

    return directory >= 0 &&
           (faccessat(directory, path_leaf(path), F_OK, AT_SYMLINK_NOFOLLOW | AT_EACCESS) == 0 ||
            file_replace(directory, path_leaf(path), text, strlen(text), 0440, err));
}

/* The rule is there even if sudo is not, for when that is installed. The main file is written only for the
 * host's sudo, whose own is not shown: a package would stop to ask about a file that it finds in place. */
static bool allow_sudo(const struct setup *setup, struct error *err)
{
    static const char main_file[] =
        "Defaults secure_path=\"" DEFAULT_PATH "\"\nroot ALL=(ALL:ALL) ALL\n#includedir /etc/sudoers.d\n";
    static const char rule[] = "Defaults env_keep += \"SSL_CERT_FILE *_CA_BUNDLE PIP_CERT GIT_SSL_CAINFO "
                               "NODE_EXTRA_CA_CERTS\"\nuser ALL=(ALL:ALL) NOPASSWD: ALL\n";

    return write_if_absent(setup, "/etc/sudoers.d/runcage", rule, err) &&
           (!has_program(setup, "/bin/sudo") || write_if_absent(setup, "/etc/sudoers", main_file, err));
}

/* Anyone may write in /workspace, because a profile can leave root without CAP_DAC_OVERRIDE. It is not
 * sticky, so each user can replace what the other has put there. */
bool users_supply(const struct setup *setup, struct error *err)
{
    struct database users = {.path = "/etc/passwd"};
    struct database groups = {.path = "/etc/group"};

    if (read_database(setup, &users, err) && read_database(setup, &groups, err)) {
        /* A snapshot has the two directories as its sandbox left them. */
        const bool is_kept =
            setup->plan->image.store && !setup->plan->image.is_foreign && find_name(&users, "user");
        const struct entry user = add_entries(setup, &users, &groups);

        if (write_database(setup, &users, err) && write_database(setup, &groups, err) &&
            (!setup->plan->sudo || allow_sudo(setup, err)) &&
            (is_kept || (hand_over(setup, USER_HOME, user, 0755, err) &&
                         hand_over(setup, "/workspace", user, 0777, err))))
            return true;
    }
    return fail_within(err, "add the user \"user\" to the base");
}
