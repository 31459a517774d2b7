/* Reads the profile's secrets, and adds the mounts that hold supplied files to a plan. */
#include "libcontainer-c/admission/grants.h"

#include "base/path.h"
#include "base/text.h"
#include "spec/secret_text.h"

#include <fcntl.h>
#include <iconv.h>
#include <string.h>

enum { LEAST_SECRET_BYTES = 4 };

#define UTF8_MARK "\xef\xbb\xbf"

/* Windows PowerShell writes files as UTF-16. A file that starts with that byte order mark but does not decode
 * is taken to be binary, and is left as it is. */
static bool decode_utf16(struct arena *arena, struct bytes *text, struct error *err)
{
    iconv_t decoder = iconv_open("UTF-8", "UTF-16");
    struct bytes rest = *text;
    const size_t capacity = 2 * text->length;
    char *const decoded = arena_alloc(arena, capacity + 1, 1);
    struct bytes room = {decoded, capacity};

    if ((intptr_t)decoder == -1)
        return fail_errno(err, "decode UTF-16 (save the file as UTF-8)");
    if (iconv(decoder, &rest.data, &rest.length, &room.data, &room.length) != (size_t)-1)
        *text = (struct bytes){decoded, capacity - room.length};
    iconv_close(decoder);
    return true;
}

/* Returns the secret as its author meant it, whichever editor saved it: with no byte order mark, no white
 * space around it, and "\n" for each line end. */
static struct bytes plain_value(struct arena *arena, struct bytes text)
{
    struct bytes value = {arena_alloc(arena, text.length + 1, 1), 0};
    size_t at = text_starts_with(text.data, UTF8_MARK) ? strlen(UTF8_MARK) : 0;

    while (at < text.length && secret_is_blank(text.data[at]))
        at++;
    while (text.length > at && secret_is_blank(text.data[text.length - 1]))
        text.length--;
    for (; at < text.length; at++) {
        if (text.data[at] != '\r')
            value.data[value.length++] = text.data[at];
        else if (text.data[at + 1] != '\n')
            value.data[value.length++] = '\n';
    }
    return value;
}

static bool read_secret(struct arena *arena, const struct secret *secret, struct granted_secret *granted,
                        struct error *err)
{
    *granted = (struct granted_secret){
        .name = secret->name, .as = secret->as, .stand_in = arena_format(arena, "[secret %s]", secret->name)};
    if (!file_read(arena, AT_FDCWD, secret->file, MAX_SECRET_BYTES, &granted->content, err))
        return false;

    struct bytes text = granted->content;
    if (secret_has_utf16_mark(text) && !decode_utf16(arena, &text, err))
        return false;
    granted->value = plain_value(arena, text);
    if (granted->value.length < LEAST_SECRET_BYTES)
        return fail(err, "%s holds fewer than %d bytes, which could not be told from ordinary output",
                    secret->file, LEAST_SECRET_BYTES);
    return secret->as != SECRET_AS_ENV || !memchr(granted->value.data, '\0', granted->value.length) ||
           fail(err, "%s holds a NUL, which no variable can (if it is text, save it as UTF-8)", secret->file);
}

bool secrets_read(struct arena *arena, const struct profile *profile, struct sandbox_plan *plan,
                  struct error *err)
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

static void add_mount(struct arena *arena, struct sandbox_plan *plan, const char *place,
                      struct supplied_files files)
{
    struct supplied_files *kept = arena_alloc(arena, 1, sizeof files);
    struct mount mount = {
        .destination = place, .type = "tmpfs", .source = path_leaf(place), .supplied = kept};

    *kept = files;
    mount_options_add(arena, &mount.options, "ro,nosuid,nodev,mode=755,size=0,nr_inodes=0");
    LIST_PUSH(arena, plan->config.mounts, mount);
}

void plan_supply(struct arena *arena, struct sandbox_plan *plan, const char *place,
                 struct supplied_files files)
{
    if (files.count > 0)
        add_mount(arena, plan, place, files);
}

void plan_supply_later(struct arena *arena, struct sandbox_plan *plan, const char *place)
{
    add_mount(arena, plan, place, (struct supplied_files){0});
}

struct supplied_files secret_files(struct arena *arena, const struct sandbox_plan *plan)
{
    struct supplied_files files = {0};

    FOR_EACH (secret, plan->secrets)
        if (secret->as == SECRET_AS_FILE)
            LIST_PUSH(
                arena, files,
                (struct supplied_file){.path = secret->name, .mode = S_IFREG, .content = secret->content});
    return files;
}
