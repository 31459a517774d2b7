/* Inspects a log line as plain text, which is much faster than parsing it as JSON. */
#include "libcontainer-c/audit/line.h"

#include "base/number.h"
#include "base/text.h"

#include <string.h>
#include <sys/param.h>

static uint64_t number_before(const char *text, char end)
{
    char digits[24];
    uint64_t number = 0;
    const size_t length = strspn(text, "0123456789");

    text_format(digits, sizeof digits, "%.*s", (int)MIN(length, sizeof digits), text);
    return text[length] == end && number_parse_u64(digits, &number) ? number : 0;
}

uint64_t line_seq_of(const char *line)
{
    const char *after_version = text_starts_with(line, "{\"v\":") ? strchr(line, ',') : NULL;

    return after_version && text_starts_with(after_version, ",\"seq\":")
               ? number_before(after_version + strlen(",\"seq\":"), ',')
               : 0;
}

/* A torn line can end just after an inner object, so a final brace proves nothing, and the braces outside
 * strings are counted. A power loss can also leave NUL bytes anywhere in the line. */
bool line_is_whole(struct bytes line)
{
    bool quoted = false;
    int depth = 0;

    for (const char *c = line.data; c < line.data + line.length; c++) {
        if (*c == '\0')
            return false;
        if (*c == '\\')
            c++;
        else if (*c == '"')
            quoted = !quoted;
        else if (!quoted)
            depth += (*c == '{') - (*c == '}');
    }
    return line.length > 0 && !quoted && depth == 0 && line.data[line.length - 1] == '}';
}

uint64_t line_pruned_through(struct bytes line)
{
    /* Inside a JSON string the quotes would be escaped, so a workload cannot forge this text in another
     * record. */
    static const char mark[] = "\"event\":\"pruned\",\"through\":";
    const char *found = memmem(line.data, MIN(line.length, OPENING_BYTES), mark, strlen(mark));

    return found ? number_before(found + strlen(mark), '}') : 0;
}
