#include "cmd/launcher/report.h"

#include "base/excerpt.h"
#include "base/parts.h"
#include "base/text.h"

#include <string.h>
#include <sys/stat.h>

/* A short file stays text whatever is in it. */
enum { SWELLING_IGNORED = 1024 };
enum { MAX_LOSSES_IN_ERROR = 3 };

/* JSON takes six bytes for a control character, and at most two for any other byte of UTF-8. So only text
 * that is dense with control characters can more than double. */
static bool swells_as_text(struct bytes content)
{
    size_t added = 0;

    for (size_t at = 0, length = 0; at < content.length; at += length) {
        length = text_utf8_length(content.data + at, content.length - at);
        if (strchr("\"\\\n\r\t", content.data[at]))
            added++;
        else if (text_is_control(content.data + at, length))
            added += strlen("\\u0000") - length;
    }
    return added > content.length + SWELLING_IGNORED;
}

static bool print_file(FILE *out, const struct task_result *result, const struct hashed_file *artifact,
                       struct error *err)
{
    OWNED_ARENA arena = {0};
    struct bytes content;

    if (!file_read(&arena, result->artifacts, artifact->path, artifact->bytes, &content, err))
        return false;
    if (artifact != result->outcome->artifacts.items)
        (void)fputc(',', out);
    json_print_string(out, part_of_text(artifact->path));
    if (is_text(content) && !swells_as_text(content)) {
        (void)fputs(":{\"text\":", out);
        json_print_string(out, content);
    } else {
        (void)fprintf(out, ":{\"base64\":\"%s\"", base64_of(&arena, content));
    }
    (void)fputc('}', out);
    return true;
}

static void print_executables(FILE *out, const struct task_result *result, hashed_list artifacts)
{
    bool any = false;
    struct stat status;

    FOR_EACH (artifact, artifacts) {
        if (fstatat(result->artifacts, artifact->path, &status, 0) < 0 || !(status.st_mode & S_IXUSR))
            continue;
        (void)fputs(any ? "," : "\"executable\":[", out);
        json_print_string(out, part_of_text(artifact->path));
        any = true;
    }
    if (any)
        (void)fputs("],", out);
}

/* An error has room for a few losses only. The receipt's `incomplete`, beside it, has them all. */
static bool check_nothing_lost(loss_list losses, struct error *err)
{
    OWNED_ARENA arena = {0};
    string_list named = {0};

    for (size_t i = 0; i < losses.count && i < MAX_LOSSES_IN_ERROR; i++)
        LIST_PUSH(&arena, named, loss_describe(&arena, &losses.items[i]));
    if (losses.count > named.count)
        LIST_PUSH(&arena, named, arena_format(&arena, "and %zu more", losses.count - named.count));
    return losses.count == 0 || fail(err, "incomplete: %s", strings_join(&arena, named, "; "));
}

/* The files come first, so that `error` can tell of one that could not be read. */
void report_for_http(FILE *out, struct task_result *result)
{
    const hashed_list artifacts = result->outcome ? result->outcome->artifacts : (hashed_list){0};
    const loss_list losses = result->outcome ? result->outcome->losses : (loss_list){0};
    bool whole = true;

    (void)fputs("{\"files\":{", out);
    FOR_EACH (artifact, artifacts)
        whole = whole && print_file(out, result, artifact, &result->error);
    (void)fputs("},", out);
    print_executables(out, result, artifacts);
    whole = result->ran && whole && check_nothing_lost(losses, &result->error);
    capture_print_members(out, &result->capture, whole, &result->error);
    (void)fputs("}\n", out);
}
