#include "libcontainer-c/isolation/login.h"

#include "base/fd.h"
#include "base/number.h"
#include "base/text.h"
#include "libcontainer-c/linux/passwd.h"
#include "libcontainer-c/protocol/report.h"

#include <string.h>

/* A sandbox's user namespace maps no higher ID, and the other back ends keep to the same. */
enum { MAX_ID = 65535 };

struct account {
    const char *name, *home;
    uint64_t uid, gid;
};

/* A file that is missing or is not a regular one lists nobody. */
static bool read_list(const struct setup *setup, const char *path, char **text, struct error *err)
{
    struct bytes content = {0};
    OWNED_FD file = setup->open_script(setup->root, path, err);
    const bool known = file < 0 ? !errno_is_trouble(err->code)
                                : file_read_fd(setup->arena, file, path, MAX_PASSWD_BYTES, &content, err);

    *text = content.data;
    return known;
}

static bool fail_unknown(const char *kind, const char *name, struct error *err)
{
    fail(err, "the sandbox has no %s \"%s\"", kind, name);
    err->code = ERROR_NO_USER;
    return false;
}

static bool find_account(const struct setup *setup, const char *name, struct account *account,
                         struct error *err)
{
    uint64_t uid = 0;
    const bool by_number = text_equal(name, "root") || number_parse_u64(name, &uid);
    char *text = NULL;

    if (!read_list(setup, "/etc/passwd", &text, err))
        return false;
    for (struct passwd_line line; passwd_next(&text, &line);) {
        *account = (struct account){
            .name = line.fields[FIELD_NAME], .home = line.fields[FIELD_HOME], .uid = line.id};
        if ((by_number ? line.id == uid : text_equal(account->name, name)) && account->home &&
            number_parse_u64(line.fields[FIELD_GID], &account->gid))
            return true;
    }
    *account = (struct account){.name = uid == 0 ? "root" : name, .uid = uid, .gid = uid};
    return by_number || fail_unknown("user", name, err);
}

static bool lists_member(char *members, const char *name)
{
    for (const char *member; (member = strsep(&members, ","));)
        if (text_equal(member, name))
            return true;
    return false;
}

/* Adds the groups that list the user, and puts `group` in place of the user's own unless it is NULL. */
static bool find_groups(const struct setup *setup, const char *group, struct login *login, struct error *err)
{
    uint64_t chosen = login->user.gid;
    bool found = !group || number_parse_u64(group, &chosen);
    char *text = NULL;

    if (!read_list(setup, "/etc/group", &text, err))
        return false;
    for (struct passwd_line line; passwd_next(&text, &line);) {
        if (!found && text_equal(line.fields[FIELD_NAME], group)) {
            found = true;
            chosen = line.id;
        }
        if (line.id <= MAX_ID && lists_member(line.fields[FIELD_MEMBERS], login->name))
            LIST_PUSH(setup->arena, login->user.additional_gids, (uint32_t)line.id);
    }
    login->user.gid = (uint32_t)chosen;
    return (found && chosen <= MAX_ID) || fail_unknown("group", group, err);
}

bool user_find(const struct setup *setup, const char *given, struct login *login, struct error *err)
{
    char *group = arena_strdup(setup->arena, given ? given : "root");
    const char *name = strsep(&group, ":");
    struct account account;

    if (!*name)
        return fail_unknown("user", given, err);
    if (!find_account(setup, name, &account, err))
        return false;
    if (account.uid > MAX_ID || account.gid > MAX_ID)
        return fail_unknown("user", name, err) || fail_within(err, "user and group IDs end at %d", MAX_ID);
    *login = (struct login){
        .user = {.uid = (uint32_t)account.uid, .gid = (uint32_t)account.gid},
        .name = account.name,
        .home = account.home && *account.home == '/' ? account.home : "/",
    };
    return !given || find_groups(setup, group, login, err);
}
