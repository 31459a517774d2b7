/* Reads one object of a policy file into a profile. */
#include "spec/profile_read.h"

#include "base/path.h"
#include "base/text.h"
#include "spec/capabilities.h"
#include "spec/limit_names.h"
#include "spec/patterns.h"

#include <linux/capability.h>
#include <string.h>

enum { MAX_OPEN_PORTS = 64 };

/* Any capability outside this set could undo the network seal, the mounts or a limit, or reach into the
 * runtime or the kernel. */
const uint64_t listable_capabilities =
    CAPABILITY(CAP_AUDIT_WRITE) | CAPABILITY(CAP_CHOWN) | CAPABILITY(CAP_DAC_OVERRIDE) |
    CAPABILITY(CAP_FOWNER) | CAPABILITY(CAP_FSETID) | CAPABILITY(CAP_IPC_LOCK) | CAPABILITY(CAP_IPC_OWNER) |
    CAPABILITY(CAP_KILL) | CAPABILITY(CAP_MKNOD) | CAPABILITY(CAP_NET_BIND_SERVICE) |
    CAPABILITY(CAP_SETFCAP) | CAPABILITY(CAP_SETGID) | CAPABILITY(CAP_SETPCAP) | CAPABILITY(CAP_SETUID) |
    CAPABILITY(CAP_SYS_CHROOT);

static bool add_capability(struct arena *arena, const struct json *item, uint64_t *set, struct error *err)
{
    if (!json_expect(item, JSON_STRING, err))
        return false;

    const char *name =
        text_starts_with(item->text, "CAP_") ? item->text : arena_format(arena, "CAP_%s", item->text);
    const int number = capability_from_name(name);
    if (number < 0)
        return json_fail(item, err, "unknown capability \"%.40s\" (write it like \"CAP_CHOWN\")", item->text);
    if (!(listable_capabilities & CAPABILITY(number)))
        return json_fail(item, err, "%s could undo the sandbox, so no profile may list it", name);
    *set |= CAPABILITY(number);
    return true;
}

static bool read_capabilities(struct arena *arena, const struct json *list, uint64_t *set,
                              struct problems *problems, struct error *err)
{
    if (!json_expect(list, JSON_ARRAY, err))
        return false;
    *set = 0;
    JSON_FOR_EACH (item, list)
        if (!add_capability(arena, item, set, err) && !problems_note(problems, PROBLEM_ELSEWHERE, err))
            return false;
    return true;
}

static bool read_limit(const struct profile_key *key, const struct json *value, uint64_t *limit,
                       struct error *err)
{
    struct error problem;

    if (!value->text)
        return json_fail(value, err, "expected %s, or \"none\"", quantity_example(key->unit));
    return quantity_key_parse(key, value->text, limit, &problem) ||
           json_fail(value, err, "%s", problem.message);
}

/* A trailing slash, as in "/a /", shows that the space before it is meant. That slash is kept, or the space
 * would be trimmed when the saved profile is read back. */
static const char *clean_path_pattern(struct arena *arena, const char *pattern)
{
    const char *clean = path_clean(arena, pattern);

    return pattern_trim(arena, clean) == clean ? clean : arena_format(arena, "%s/", clean);
}

static bool add_pattern(struct arena *arena, enum key_kind kind, const struct json *item,
                        string_list *patterns, struct error *err)
{
    if (!json_expect(item, JSON_STRING, err))
        return false;

    const char *pattern = pattern_trim(arena, item->text);
    if (kind == KEY_PATH_PATTERNS && pattern[0] != '/' && !text_starts_with(pattern, "**/"))
        return json_fail(item, err, "a path pattern starts with \"/\" or \"**/\"");
    if (kind == KEY_NAME_PATTERNS && (!*item->text || strpbrk(item->text, "/=")))
        return json_fail(item, err, "expected a name or a pattern of names, without \"/\" or \"=\"");
    LIST_PUSH(arena, *patterns,
              kind == KEY_PATH_PATTERNS ? clean_path_pattern(arena, pattern)
              : *pattern                ? pattern
                                        : item->text);
    return true;
}

static bool read_path(const struct json *value, const char **path, struct error *err)
{
    if (!json_expect(value, JSON_STRING, err))
        return false;
    *path = text_equal(value->text, "none") ? NULL : value->text;
    return !*path || value->text[0] == '/' || json_fail(value, err, "expected an absolute path, or \"none\"");
}

static bool check_text(const struct profile_key *key, const struct json *value, struct error *err)
{
    struct error problem;

    return (value->type == JSON_NUMBER || json_expect(value, JSON_STRING, err)) &&
           (key->check(value->text, &problem) || json_fail(value, err, "%s", problem.message));
}

static bool read_text(const struct profile_key *key, const struct json *value, const char **text,
                      struct error *err)
{
    const bool none = text_equal(value->text, "none");

    *text = none ? NULL : value->text;
    return none || check_text(key, value, err);
}

static bool add_item(struct arena *arena, const struct profile_key *key, const struct json *item,
                     string_list *texts, struct error *err)
{
    if (key->kind == KEY_NAME_PATTERNS || key->kind == KEY_PATH_PATTERNS)
        return add_pattern(arena, key->kind, item, texts, err);
    if (!check_text(key, item, err))
        return false;
    if (key->kind != KEY_PORTS || !strings_contain(*texts, item->text))
        LIST_PUSH(arena, *texts, item->text);
    return true;
}

static bool add_items(struct arena *arena, const struct profile_key *key, const struct json *list,
                      string_list *texts, struct problems *problems, struct error *err)
{
    if (!json_expect(list, JSON_ARRAY, err))
        return false;
    LIST_DETACH(arena, *texts);
    JSON_FOR_EACH (item, list)
        if (!add_item(arena, key, item, texts, err) && !problems_note(problems, PROBLEM_ELSEWHERE, err))
            return false;
    return key->kind != KEY_PORTS || texts->count <= MAX_OPEN_PORTS ||
           json_fail(list, err, "more than %d ports", MAX_OPEN_PORTS);
}

static bool read_key(struct arena *arena, const struct profile_key *key, const struct json *value,
                     struct profile *profile, struct problems *problems, struct error *err)
{
    struct decoding decoding = {.arena = arena, .err = err};
    void *member = (char *)profile + key->offset;

    switch (key->kind) {
    case KEY_FLAG:
        return schema_decode(&schema_bool, value, member, &decoding);
    case KEY_CHOICE:
        return schema_decode(ENUM_OF(key->choices), value, member, &decoding);
    case KEY_CAPABILITIES:
        profile->lists_capabilities = true;
        return read_capabilities(arena, value, member, problems, err);
    case KEY_LIMIT:
        return read_limit(key, value, member, err);
    case KEY_SECRETS:
        return profile_read_secrets(arena, value, profile, problems, err);
    case KEY_PATH:
        return read_path(value, member, err);
    case KEY_TEXT:
        return read_text(key, value, member, err);
    case KEY_NAME_PATTERNS:
    case KEY_PATH_PATTERNS:
    case KEY_TEXTS:
    case KEY_PORTS:
        return add_items(arena, key, value, member, problems, err);
    }
    return false;
}

static bool is_group(const char *name)
{
    for (const struct profile_key *key = profile_keys; key->name; key++)
        if (text_starts_with(key->name, name) && key->name[strlen(name)] == '.')
            return true;
    return false;
}

/* Sets `err` to a message with the nearest known key. Only the last part of each dotted name is compared, so
 * that a key in the wrong object is found too. Returns that key if it is at most two edits away, and
 * otherwise NULL. */
static const char *report_unknown_key(struct arena *arena, const struct json *member, const char *group,
                                      struct error *err)
{
    struct nearest nearest = {.word = member->key};
    const char *suggestion = "extends";

    if (strchr(member->key, '.') && profile_key_find(member->key)) {
        json_error(member, err, "unknown key (a dot in a key's name stands for a nested object)");
        return member->key;
    }
    nearest_offer(&nearest, suggestion);
    for (const struct profile_key *key = profile_keys; key->name; key++) {
        const char *dot = strchr(key->name, '.');
        const char *own_group = dot ? arena_strndup(arena, key->name, (size_t)(dot - key->name)) : key->name;
        const char *leaf = dot ? dot + 1 : key->name;

        if (group && text_equal(group, own_group) && !text_starts_with(suggestion, group))
            nearest.distance++; /* a tie goes to the object that the key is in */
        nearest_offer(&nearest, own_group);
        if (nearest.name == own_group)
            suggestion = own_group;
        nearest_offer(&nearest, leaf);
        if (nearest.name == leaf)
            suggestion = key->name;
    }

    const enum limit meant = limit_meant_by(member->key);
    const bool is_about_limits = text_equal(group, "limits");
    if (meant != LIMITS && (is_about_limits || (!group && nearest.distance > 1)))
        json_error(member, err, "unknown key (did you mean \"%s\"?)", limit_key(meant)->name);
    else if (is_about_limits && nearest.distance > 2)
        json_error(member, err, "unknown key (%s)", limit_advice(arena, member->key));
    else
        json_error(member, err, "unknown key (did you mean \"%s\"?)", suggestion);

    /* `nearest.distance` was altered above to break ties, so the true distance is measured again. */
    nearest = (struct nearest){.word = member->key};
    nearest_offer(&nearest, strchr(suggestion, '.') ? strchr(suggestion, '.') + 1 : suggestion);
    return nearest.distance <= 2 ? suggestion : NULL;
}

static enum problem_reach reach_of(const char *key)
{
    return text_starts_with(key, "artifacts") || text_equal(key, "extends") ? PROBLEM_MAY_AFFECT_ARTIFACTS
                                                                            : PROBLEM_ELSEWHERE;
}

static bool apply_members(struct arena *arena, struct profile *profile, const struct json *object,
                          const char *group, struct problems *problems, struct error *err)
{
    if (!json_expect(object, JSON_OBJECT, err))
        return problems_note(problems, group ? reach_of(group) : PROBLEM_MAY_AFFECT_ARTIFACTS, err);
    JSON_FOR_EACH (member, object) {
        const char *name = group ? arena_format(arena, "%s.%s", group, member->key) : member->key;
        const struct profile_key *key = strchr(member->key, '.') ? NULL : profile_key_find(name);
        bool reads_on = true;

        if (key) {
            reads_on = read_key(arena, key, member, profile, problems, err) ||
                       problems_note(problems, reach_of(name), err);
        } else if (is_group(name)) {
            reads_on = apply_members(arena, profile, member, name, problems, err);
        } else if (!text_equal(name, "extends")) {
            const char *meant = report_unknown_key(arena, member, group, err);

            reads_on = problems_note(
                problems,
                meant && reach_of(name) == PROBLEM_ELSEWHERE ? reach_of(meant) : PROBLEM_MAY_AFFECT_ARTIFACTS,
                err);
        }
        if (!reads_on)
            return false;
    }
    return true;
}

static bool check_has_effect(const struct json *member, struct error *err)
{
    static const char *const unenforced[] = {"enforce", "extends", "backend", "gvisor", "microvm", "onEnd"};

    if (strings_contain(STRINGS_OF(unenforced), member->key))
        return true;

    /* An unknown key has been reported already. */
    return !(profile_key_find(member->key) || is_group(member->key)) ||
           json_fail(member, err, "would have no effect, because \"enforce\" is false in this profile");
}

bool profile_read(struct arena *arena, struct profile *profile, const struct json *layer,
                  struct problems *problems, struct error *err)
{
    if (!apply_members(arena, profile, layer, NULL, problems, err))
        return false;
    if (profile->enforce || layer->type != JSON_OBJECT)
        return true;
    JSON_FOR_EACH (member, layer)
        if (!check_has_effect(member, err) && !problems_note(problems, reach_of(member->key), err))
            return false;
    return true;
}

bool profile_apply(struct arena *arena, struct profile *profile, const struct json *layer, struct error *err)
{
    return profile_read(arena, profile, layer, NULL, err);
}
