#include "cmd/service/report.h"

#include "base/parts.h"
#include "base/text.h"

#include <nettle/base64.h>
#include <string.h>

/* The folder is the warden's own copy, which holds regular files alone. */
bool artifact_read(struct arena *arena, const struct task_result *result, const struct hashed_file *artifact,
                   struct bytes *content, struct error *err)
{
    return file_read(arena, result->artifacts, artifact->path, artifact->bytes, content, err);
}

bool is_text(struct bytes content)
{
    return !memchr(content.data, '\0', content.length) && text_is_utf8(content.data, content.length);
}

const char *base64_of(struct arena *arena, struct bytes content)
{
    char *text = arena_alloc(arena, BASE64_ENCODE_RAW_LENGTH(content.length) + 1, 1);

    base64_encode_raw(text, content.length, (const uint8_t *)content.data);
    return text;
}

static bool print_file(FILE *out, const struct task_result *result, const struct hashed_file *artifact,
                       struct error *err)
{
    OWNED_ARENA arena = {0};
    struct bytes content;

    if (!artifact_read(&arena, result, artifact, &content, err))
        return false;
    if (artifact != result->outcome->artifacts.items)
        (void)fputc(',', out);
    json_print_string(out, part_of_text(artifact->path));
    if (is_text(content)) {
        (void)fputs(":{\"text\":", out);
        json_print_string(out, content);
    } else {
        (void)fprintf(out, ":{\"base64\":\"%s\"", base64_of(&arena, content));
    }
    (void)fputc('}', out);
    return true;
}

/* The files come first, so that `error` can tell of one that could not be read. */
void report_for_http(FILE *out, struct task_result *result)
{
    const hashed_list artifacts = result->outcome ? result->outcome->artifacts : (hashed_list){0};
    bool whole = true;

    (void)fputs("{\"files\":{", out);
    FOR_EACH (artifact, artifacts)
        whole = whole && print_file(out, result, artifact, &result->error);
    (void)fputs("},", out);
    capture_print_members(out, &result->capture, result->ran && whole, &result->error);
    (void)fputs("}\n", out);
}
