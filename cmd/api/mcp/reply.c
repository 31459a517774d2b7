#include "cmd/api/mcp/reply.h"

#include "base/excerpt.h"
#include "base/text.h"

#include <stdarg.h>

enum { PAGE_BYTES = 32000, MAX_NOTE_BYTES = 2048, MAX_NOTES = 100 };

void reply_free(struct reply *reply)
{
    arena_free(&reply->arena);
    *reply = (struct reply){0};
}

void reply_note(struct reply *reply, const char *format, ...)
{
    char note[MAX_NOTE_BYTES];
    va_list arguments;

    va_start(arguments, format);
    (void)vsnprintf(note, sizeof note, format, arguments);
    va_end(arguments);
    text_make_printable(note);
    if (reply->notes.count < MAX_NOTES)
        LIST_PUSH(&reply->arena, reply->notes, arena_strdup(&reply->arena, note));
    else if (reply->notes.count == MAX_NOTES)
        LIST_PUSH(&reply->arena, reply->notes, "More notes are left out.");
}

void reply_fail(struct reply *reply, const char *why)
{
    reply_note(reply, "%s", why);
    reply->failed = true;
}

void reply_link(struct reply *reply, struct resource_link link)
{
    LIST_PUSH(&reply->arena, reply->links, link);
}

static const char *keep(struct reply *reply, const char *name, struct bytes content)
{
    const char *uri = resources_add_new(&reply->arena, name, content);

    reply_link(reply, (struct resource_link){uri, arena_strdup(&reply->arena, name), content.length});
    return uri;
}

/* An image is a resource too, since nobody may ever fetch this reply. */
void reply_add_file(struct reply *reply, const char *name, struct bytes content)
{
    OWNED_ARENA scratch = {0};
    const char *type = image_type_of(content);

    if (type && content.length <= MAX_SHOWN_IMAGE_BYTES && reply->images.count < MAX_SHOWN_IMAGES) {
        LIST_PUSH(&reply->arena, reply->images, (struct pair){type, base64_of(&reply->arena, content)});
        reply_note(reply, "%.200s is attached as an image, and is the resource %s", name,
                   resources_add_new(&scratch, name, content));
    } else if (reply->links.count < MAX_SHOWN_FILES) {
        reply_note(reply, "%.200s (%zu bytes) is the resource %s", name, content.length,
                   keep(reply, name, content));
    } else {
        (void)resources_add_new(&scratch, name, content);
        reply->unlinked++;
    }
}

static const char *cut(struct reply *reply, const char *stream, struct bytes whole, size_t most)
{
    if (whole.length == 0)
        return NULL;

    const struct excerpt excerpt = excerpt_of(&reply->arena, whole, most);
    if (excerpt.omitted > 0)
        reply_note(reply,
                   "%s was cut: %zu of its %zu bytes are left out of the middle. To read it all, fetch %s",
                   stream, excerpt.omitted, whole.length,
                   keep(reply, arena_format(&reply->arena, "%s.txt", stream), whole));
    return excerpt.text;
}

void reply_set_output(struct reply *reply, struct bytes output, struct bytes errors)
{
    if (output.length > 0)
        reply->output = cut(reply, "stdout", output, MAX_SHOWN_STDOUT_BYTES);
    reply->errors = cut(reply, "stderr", errors, MAX_SHOWN_STDERR_BYTES);
}

bool reply_set_page(struct reply *reply, const char *uri, size_t offset, struct error *err)
{
    struct bytes page;
    size_t size = 0;

    if (!resources_copy(&reply->arena, uri, offset, PAGE_BYTES + 1, &page, &size, err))
        return false;
    if (page.length > PAGE_BYTES) {
        page.length = start_of_character(page, PAGE_BYTES);
        page.data[page.length] = '\0';
        reply_note(reply, "These are %zu of %zu bytes. For the next, fetch %s with the offset %zu.",
                   page.length, size, uri, offset + page.length);
    }
    if (!is_text(page))
        reply_note(reply, "Not all of it is text, so some bytes are left out or replaced.");
    reply->output = is_text(page) ? page.data : excerpt_of(&reply->arena, page, SIZE_MAX).text;
    return true;
}

void reply_set_text(struct reply *reply, const char *name, struct bytes text)
{
    struct error err;

    if (text.length <= PAGE_BYTES && is_text(text))
        reply->output = arena_strdup(&reply->arena, text.data);
    else if (!reply_set_page(reply, keep(reply, name, text), 0, &err))
        reply_fail(reply, err.message);
}

/* Output that has nothing to be told apart from, such as a file's text, gets no heading. */
static const char *in_words(struct reply *reply)
{
    struct arena *arena = &reply->arena;
    string_list parts = {0};

    if (reply->notes.count == 0 && !reply->errors)
        return reply->output ? reply->output : "";
    if (reply->notes.count > 0)
        LIST_PUSH(arena, parts, strings_join(arena, reply->notes, "\n"));
    if (reply->output)
        LIST_PUSH(arena, parts, arena_format(arena, "stdout:\n%s", reply->output));
    if (reply->errors)
        LIST_PUSH(arena, parts, arena_format(arena, "stderr:\n%s", reply->errors));
    return strings_join(arena, parts, "\n\n");
}

static void put_own_content(struct reply *reply, struct json_writer *writer)
{
    if (reply->unlinked > 0)
        reply_note(reply, "%zu more files are among the server's resources.", reply->unlinked);
    json_open_object(writer, NULL);
    json_put_string(writer, "type", "text");
    json_put_string(writer, "text", in_words(reply));
    json_close_object(writer);
    FOR_EACH (image, reply->images) {
        json_open_object(writer, NULL);
        json_put_string(writer, "type", "image");
        json_put_string(writer, "mimeType", image->key);
        json_put_string(writer, "data", image->value);
        json_close_object(writer);
    }
}

static void put_structure(const struct reply *reply, struct json_writer *writer)
{
    json_open_object(writer, "structuredContent");
    if (reply->unfinished) {
        json_put_string(writer, "ending", "running");
        json_put_string(writer, "fetch", reply->unfinished);
    }
    json_put_strings(writer, "notes", reply->notes);
    json_put_string(writer, "stdout", reply->output ? reply->output : "");
    json_put_string(writer, "stderr", reply->errors ? reply->errors : "");
    json_close_object(writer);
}

void reply_send(struct reply *reply, const struct asker *asker, bool is_structured)
{
    struct json_writer *writer = result_begin(&reply->arena, asker, PLAIN_RESULT);

    json_open_array(writer, "content");
    if (!reply->from_warden)
        put_own_content(reply, writer);
    JSON_FOR_EACH (item, json_member(reply->from_warden, "content"))
        json_put_tree(writer, NULL, item);
    FOR_EACH (link, reply->links)
        if (!asker->lacks_links)
            resource_link_put(writer, "resource_link", link);
    json_close_array(writer);
    JSON_FOR_EACH (member, reply->from_warden)
        if (!text_equal(member->key, "content"))
            json_put_tree(writer, member->key, member);
    if (!reply->from_warden && is_structured && (reply->unfinished || !reply->failed))
        put_structure(reply, writer);
    if (!reply->from_warden)
        json_put_bool(writer, "isError", reply->failed);
    result_send(asker, writer);
}
