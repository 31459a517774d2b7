/* Converts between mount(8)'s option words and the attributes that mount_setattr takes. */
#include "spec/mount_options.h"

#include "base/text.h"

#include <string.h>

const struct name propagation_names[] = {
    {"", 0},
    {"private", MS_PRIVATE},
    {"rprivate", MS_PRIVATE | MS_REC},
    {"slave", MS_SLAVE},
    {"rslave", MS_SLAVE | MS_REC},
    {"shared", MS_SHARED},
    {"rshared", MS_SHARED | MS_REC},
    {"unbindable", MS_UNBINDABLE},
    {"runbindable", MS_UNBINDABLE | MS_REC},
    {0},
};

/* Each option sets the bits of `mask` to `value`. With "r" in front, as in "rro", it does so for the mounts
 * beneath too. */
static const struct attribute {
    const char *name;
    uint64_t mask, value;
} attributes[] = {
    {"ro", MOUNT_ATTR_RDONLY, MOUNT_ATTR_RDONLY},
    {"rw", MOUNT_ATTR_RDONLY, 0},
    {"nosuid", MOUNT_ATTR_NOSUID, MOUNT_ATTR_NOSUID},
    {"suid", MOUNT_ATTR_NOSUID, 0},
    {"nodev", MOUNT_ATTR_NODEV, MOUNT_ATTR_NODEV},
    {"dev", MOUNT_ATTR_NODEV, 0},
    {"noexec", MOUNT_ATTR_NOEXEC, MOUNT_ATTR_NOEXEC},
    {"exec", MOUNT_ATTR_NOEXEC, 0},
    {"nodiratime", MOUNT_ATTR_NODIRATIME, MOUNT_ATTR_NODIRATIME},
    {"diratime", MOUNT_ATTR_NODIRATIME, 0},
    {"nosymfollow", MOUNT_ATTR_NOSYMFOLLOW, MOUNT_ATTR_NOSYMFOLLOW},
    {"symfollow", MOUNT_ATTR_NOSYMFOLLOW, 0},
    {"relatime", MOUNT_ATTR__ATIME, MOUNT_ATTR_RELATIME},
    {"noatime", MOUNT_ATTR__ATIME, MOUNT_ATTR_NOATIME},
    {"strictatime", MOUNT_ATTR__ATIME, MOUNT_ATTR_STRICTATIME},
};

/* These options all select the kernel's default, which is relatime. */
static const char *const synonyms_of_relatime[] = {"atime", "norelatime", "nostrictatime"};

static const char *const without_effect[] = {"defaults", "silent", "loud", "iversion", "noiversion"};

static bool apply_attribute(struct mount_attributes *to, const char *name)
{
    if (strings_contain(STRINGS_OF(synonyms_of_relatime), name))
        name = "relatime";
    FOR_EACH_IN_ARRAY (attribute, attributes) {
        if (!text_equal(attribute->name, name))
            continue;

        /* The kernel wants all of the access-time bits cleared whenever one is chosen. */
        const bool clears = attribute->value == 0 || attribute->mask == MOUNT_ATTR__ATIME;
        to->set = (to->set & ~attribute->mask) | attribute->value;
        to->clear = (to->clear & ~attribute->mask) | (clears ? attribute->mask : 0);
        return true;
    }
    return false;
}

static void add_one(struct arena *arena, struct mount_options *options, const char *option)
{
    const struct name *propagation = name_find(propagation_names, option);

    if (!*option || strings_contain(STRINGS_OF(without_effect), option) ||
        apply_attribute(&options->top, option))
        return;
    if (option[0] == 'r' && apply_attribute(&options->tree, option + 1))
        return;
    if (propagation) {
        options->propagation.flags = propagation->value;
    } else if (text_equal(option, "bind") || text_equal(option, "rbind")) {
        options->bind = true;
        options->recursive |= option[0] == 'r';
    } else if (text_equal(option, "tmpcopyup")) {
        options->copy_up = true;
    } else if (text_equal(option, "remount")) {
        options->remount = true;
    } else if (text_equal(option, "idmap") || text_equal(option, "ridmap")) {
        options->id_mapping = option[0] == 'r' ? MAP_TREE : MAP_TOP;
    } else {
        LIST_PUSH(arena, options->data, option);
    }
}

/* mount(2) splits its data at commas, and configs rely on that. A comma inside quotes does not split. */
void mount_options_add(struct arena *arena, struct mount_options *options, const char *option)
{
    bool quoted = false;

    for (const char *end = option;; end++) {
        quoted ^= *end == '"';
        if (*end && (*end != ',' || quoted))
            continue;
        add_one(arena, options, arena_strndup(arena, option, (size_t)(end - option)));
        if (!*end)
            return;
        option = end + 1;
    }
}

static void list_attributes(struct arena *arena, struct mount_attributes given, const char *prefix,
                            string_list *names)
{
    FOR_EACH_IN_ARRAY (attribute, attributes)
        if (((given.set | given.clear) & attribute->mask) &&
            (given.set & attribute->mask) == attribute->value)
            LIST_PUSH(arena, *names, arena_format(arena, "%s%s", prefix, attribute->name));
}

string_list mount_options_list(struct arena *arena, const struct mount_options *options)
{
    string_list names = {0};

    if (options->bind)
        LIST_PUSH(arena, names, options->recursive ? "rbind" : "bind");
    list_attributes(arena, options->top, "", &names);
    list_attributes(arena, options->tree, "r", &names);
    if (options->propagation.flags)
        LIST_PUSH(arena, names, name_of(propagation_names, options->propagation.flags));
    if (options->copy_up)
        LIST_PUSH(arena, names, "tmpcopyup");
    if (options->remount)
        LIST_PUSH(arena, names, "remount");
    if (options->id_mapping != MAP_NOTHING)
        LIST_PUSH(arena, names, options->id_mapping == MAP_TREE ? "ridmap" : "idmap");
    LIST_PUSH_ALL(arena, names, options->data);
    return names;
}

string_list mount_options_known(struct arena *arena)
{
    /* The options from "async" on are superblock flags, which the kernel accepts for any file system. */
    static const char *const others[] = {
        "bind", "rbind",   "tmpcopyup", "remount",    "idmap", "ridmap", "async",
        "sync", "dirsync", "lazytime",  "nolazytime", "mand",  "nomand",
    };
    string_list names = {0};

    FOR_EACH_IN_ARRAY (attribute, attributes) {
        LIST_PUSH(arena, names, attribute->name);
        LIST_PUSH(arena, names, arena_format(arena, "r%s", attribute->name));
    }
    FOR_EACH_IN_ARRAY (synonym, synonyms_of_relatime) {
        LIST_PUSH(arena, names, *synonym);
        LIST_PUSH(arena, names, arena_format(arena, "r%s", *synonym));
    }
    for (const struct name *name = propagation_names; name->name; name++)
        if (*name->name)
            LIST_PUSH(arena, names, name->name);
    FOR_EACH_IN_ARRAY (name, without_effect)
        LIST_PUSH(arena, names, *name);
    FOR_EACH_IN_ARRAY (name, others)
        LIST_PUSH(arena, names, *name);
    return names;
}

bool mount_is_read_only(const struct mount_options *options)
{
    return ((options->top.set & ~options->tree.clear) | options->tree.set) & MOUNT_ATTR_RDONLY;
}

static const char *value_for(const char *item, const char *key)
{
    return text_starts_with(item, key) && item[strlen(key)] == '=' ? item + strlen(key) + 1 : NULL;
}

const char *mount_data_find(const struct mount_options *options, const char *key)
{
    const char *value = NULL;

    FOR_EACH (item, options->data)
        if (value_for(*item, key))
            value = value_for(*item, key);
    return value;
}

void mount_data_replace(struct arena *arena, struct mount_options *options, const char *key,
                        const char *value)
{
    string_list kept = {0};

    FOR_EACH (item, options->data)
        if (!value_for(*item, key))
            LIST_PUSH(arena, kept, *item);
    LIST_PUSH(arena, kept, arena_format(arena, "%s=%s", key, value));
    options->data = kept;
}

static bool schema_decode_options(const struct schema *schema, const struct json *value, void *out,
                                  struct decoding *decoding)
{
    string_list options = {0};

    (void)schema;
    if (!schema_decode(&schema_strings, value, &options, decoding))
        return false;
    FOR_EACH (option, options)
        mount_options_add(decoding->arena, out, *option);
    return true;
}

static void schema_encode_options(const struct schema *schema, const void *in, const char *key,
                                  struct json_writer *writer)
{
    OWNED_ARENA arena = {0};

    (void)schema;
    json_put_strings(writer, key, mount_options_list(&arena, in));
}

const struct schema mount_options_schema = {CODEC(options, struct mount_options)};
