#include "cmd/api/interpreter/cell_reader.h"

#include "base/needed.h"
#include "base/number.h"
#include "base/parts.h"
#include "base/text.h"
#include "cmd/api/tenants.h"
#include "libcontainer-c/protocol/cell.h"
#include "libcontainer-c/protocol/link.h"
#include "spec/json.h"
#include "spec/json_check.h"

#include <nettle/base64.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_UTF8_BYTES = 4, MAX_LABEL_BYTES = 32 };

static struct bytes terminated(struct arena *arena, byte_list list)
{
    bytes_append(arena, &list, "", 1);
    return (struct bytes){list.items, list.count - 1};
}

/* Broken UTF-8 becomes U+FFFD. */
static struct bytes to_text(struct arena *arena, struct bytes raw)
{
    byte_list text = {0};
    size_t copied = 0;

    for (size_t at = 0; at < raw.length;) {
        const size_t length =
            (unsigned char)raw.data[at] < 0x80 ? 1 : text_utf8_length(raw.data + at, raw.length - at);

        if (length == 0) {
            bytes_append(arena, &text, raw.data + copied, at - copied);
            bytes_append(arena, &text, "\xef\xbf\xbd", 3);
            copied = at + 1;
        }
        at += length ? length : 1;
    }
    if (copied < raw.length)
        bytes_append(arena, &text, raw.data + copied, raw.length - copied);
    return terminated(arena, text);
}

static struct bytes to_base64(struct arena *arena, struct bytes raw)
{
    const size_t length = BASE64_ENCODE_RAW_LENGTH(raw.length);
    char *encoded = arena_alloc(arena, length + 1, 1);

    base64_encode_raw(encoded, raw.length, (const uint8_t *)raw.data);
    return (struct bytes){encoded, length};
}

/* Gives the strings their escapes. The result's `data` is NULL unless it is JSON on one line. */
static struct bytes to_json(struct arena *arena, struct bytes raw)
{
    static const char quote[] = {(char)MARK, CODE_QUOTE};
    const char *const end = raw.data + raw.length;
    struct bytes json = {0}, kept = {0};
    FILE *out = needed(open_memstream(&json.data, &json.length));
    bool is_sound = true;

    for (char *at = raw.data; at < end && is_sound;) {
        char *closing = NULL;

        if (*at >= ' ' && *at <= '~' && *at != '"')
            (void)putc_unlocked(*at++, out);
        else if (end - at >= 2 && memcmp(at, quote, 2) == 0 &&
                 (closing = memmem(at + 2, (size_t)(end - at - 2), quote, 2))) {
            json_print_string(out, (struct bytes){at + 2, (size_t)(closing - at - 2)});
            at = closing + 2;
        } else
            is_sound = false;
    }
    if (fclose(out) == 0 && is_sound && json_is_well_formed(json))
        kept = (struct bytes){arena_strndup(arena, json.data, json.length), json.length};
    free(json.data);
    return kept;
}

static bool starts_field(const char *at)
{
    return at[0] == (char)MARK && at[1] != CODE_LITERAL && at[1] != CODE_QUOTE;
}

/* Takes the next field off the message, and unstuffs it in place. Each MARK in a message has its code. */
static struct bytes take_field(struct bytes *message, char *code)
{
    struct bytes field = {message->data + 2, 0};
    size_t at = 2;

    *code = message->data[1];
    while (at < message->length && !starts_field(message->data + at)) {
        const bool is_literal = message->data[at] == (char)MARK && message->data[at + 1] == CODE_LITERAL;

        field.data[field.length++] = message->data[at];
        at += is_literal ? 2 : 1;
    }
    *message = (struct bytes){message->data + at, message->length - at};
    return field;
}

static void report(struct cell_reader *reader, const struct cell_event *event)
{
    reader->is_abandoned = reader->is_abandoned || !reader->report(reader->caller, event);
}

void cell_reader_fail(struct cell_reader *reader, const char *name, const char *text)
{
    const struct bytes value = to_text(&reader->arena, part_of_text(text));

    reader->error = (struct cell_event){
        CELL_ERROR, .name = part_of_text(name), .text = value,
        .traceback = part_of_text(arena_format(&reader->arena, "%s: %s", name, value.data))};
    reader->error_is_limit = true;
}

static void fail_once(struct cell_reader *reader, const char *name, const char *text)
{
    if (!reader->error_is_limit)
        cell_reader_fail(reader, name, text);
}

static void read_result(struct cell_reader *reader, struct bytes message, bool is_main)
{
    struct cell_event event = {CELL_RESULT, .is_main = is_main};
    OWNED_ARENA arena = {0};
    char code = 0;

    while (message.length > 0) {
        const struct bytes field = take_field(&message, &code);
        const int format = code - CODE_FIRST_FORMAT;

        if (format >= 0 && format < RESULT_FORMATS && !event.formats[format].data)
            event.formats[format] = (format < FORMAT_PNG    ? to_text
                                     : format < FORMAT_JSON ? to_base64
                                                            : to_json)(&arena, field);
        if (format < 0 || format >= RESULT_FORMATS || !event.formats[format].data) {
            fail_once(reader, "BrokenResult", "the context sent a result that cannot be read");
            return;
        }
    }
    report(reader, &event);
}

static void read_error(struct cell_reader *reader, struct bytes name, struct bytes message)
{
    struct bytes rest[2] = {part_of_text(""), part_of_text("")};
    char code = 0;

    if (reader->error.name.data)
        return;
    while (message.length > 0) {
        const struct bytes field = take_field(&message, &code);

        rest[code == CODE_TRACEBACK] = field;
    }
    reader->error = (struct cell_event){CELL_ERROR, .name = to_text(&reader->arena, name),
                                        .text = to_text(&reader->arena, rest[0]),
                                        .traceback = to_text(&reader->arena, rest[1])};
}

static void read_beginning(struct cell_reader *reader, struct lane *lane, char *label)
{
    char *space = strchr(label, ' ');
    uint64_t id = 0, count = 0;

    if (!space)
        return;
    *space = '\0';
    if (!number_parse_u64(label, &id) || id != reader->id || !number_parse_u64(space + 1, &count))
        return;
    if (!cell_reader_has_begun(reader))
        report(reader, &(struct cell_event){CELL_BEGUN, .count = (uint32_t)count});
    lane->phase = LANE_OPEN;
}

static void read_limit(struct cell_reader *reader, const char *label)
{
    char text[128];
    uint64_t most = 0;

    if (!number_parse_u64(label, &most))
        return;
    text_format(text, sizeof text, "the cell was interrupted at its output limit of %s (limits.output)",
                quantity_format(most, UNIT_BYTES).text);
    fail_once(reader, "OutputLimit", text);
}

/* A character that has not come whole yet is kept back, unless this is the end. */
static void flush_text(struct cell_reader *reader, struct lane *lane, bool at_end)
{
    struct buffer *text = &lane->text;
    OWNED_ARENA arena = {0};
    size_t kept = 0;

    for (size_t back = 1; !at_end && back < MAX_UTF8_BYTES && back <= text->length; back++) {
        const unsigned char byte = (unsigned char)text->data[text->length - back];

        if (byte >= 0xc0 && back < (byte >= 0xf0 ? 4U : byte >= 0xe0 ? 3U : 2U))
            kept = back;
        if (byte < 0x80 || byte >= 0xc0)
            break;
    }
    if (text->length == kept)
        return;
    report(reader,
           &(struct cell_event){lane == reader->lanes ? CELL_STDOUT : CELL_STDERR,
                                .text = to_text(&arena, (struct bytes){text->data, text->length - kept})});
    memmove(text->data, text->data + text->length - kept, kept);
    text->length = kept;
}

static void read_message(struct cell_reader *reader, struct lane *lane)
{
    struct bytes message = {lane->message.data, lane->message.length};
    char label[MAX_LABEL_BYTES];
    char code = 0;
    const struct bytes first = take_field(&message, &code);

    text_format(label, sizeof label, "%.*s", (int)first.length, first.data);
    if (lane->phase == LANE_BEFORE) {
        if (code == CODE_BEGIN)
            read_beginning(reader, lane, label);
    } else if (code == CODE_END) {
        flush_text(reader, lane, true);
        lane->phase = LANE_ENDED;
    } else if (code == CODE_LIMIT) {
        read_limit(reader, label);
    } else if (code == CODE_NAME) {
        read_error(reader, first, message);
    } else if (code == CODE_MAIN || code == CODE_DISPLAY) {
        read_result(reader, message, code == CODE_MAIN);
    }
}

static void drop_message(struct cell_reader *reader, struct lane *lane)
{
    if (lane->message.length > 0)
        tenant_release(reader->tenant, lane->message.length);
    free(lane->message.data);
    lane->message = (struct buffer){0};
    lane->is_in_message = lane->has_overflowed = false;
}

static void add_bytes(struct cell_reader *reader, struct lane *lane, const char *bytes, size_t length)
{
    if (!lane->is_in_message) {
        if (lane->phase == LANE_OPEN)
            buffer_add(&lane->text, bytes, length);
        return;
    }
    const bool fits = lane->message.length + length <= MAX_MESSAGE_BYTES;
    if (!lane->has_overflowed && fits && tenant_hold(reader->tenant, length)) {
        buffer_add(&lane->message, bytes, length);
        return;
    }
    if (!lane->has_overflowed && lane->phase == LANE_OPEN)
        fail_once(reader, "ResultTooLarge",
                  fits ? "the server holds too much of this user's results"
                       : "a result is larger than 16MiB: write it to a file instead");
    lane->has_overflowed = true;
}

static void add_code(struct cell_reader *reader, struct lane *lane, char code)
{
    const char pair[] = {(char)MARK, code};

    if (code == CODE_CLOSE) {
        if (lane->is_in_message && !lane->has_overflowed)
            read_message(reader, lane);
        drop_message(reader, lane);
        return;
    }
    if (code == CODE_BEGIN || code == CODE_LIMIT || code == CODE_END)
        drop_message(reader, lane);
    if (!lane->is_in_message && starts_field(pair)) {
        flush_text(reader, lane, false);
        lane->is_in_message = true;
    }
    add_bytes(reader, lane, pair, lane->is_in_message ? 2 : 1);
}

void cell_reader_add(struct cell_reader *reader, int stream, struct bytes bytes)
{
    struct lane *lane = &reader->lanes[stream];

    for (size_t at = 0; at < bytes.length && lane->phase != LANE_ENDED;) {
        const char *start = bytes.data + at;
        const char *mark = memchr(start, MARK, lane->is_after_mark ? 1 : bytes.length - at);
        size_t length = 1;

        if (mark != start && lane->is_after_mark) {
            add_code(reader, lane, *start);
        } else if (mark != start) {
            length = mark ? (size_t)(mark - start) : bytes.length - at;
            add_bytes(reader, lane, start, length);
        }
        lane->is_after_mark = mark == start;
        at += length;
    }
    flush_text(reader, lane, false);
}

bool cell_reader_has_begun(const struct cell_reader *reader)
{
    return reader->lanes[0].phase != LANE_BEFORE || reader->lanes[1].phase != LANE_BEFORE;
}

bool cell_reader_has_ended(const struct cell_reader *reader)
{
    return reader->lanes[0].phase == LANE_ENDED && reader->lanes[1].phase == LANE_ENDED;
}

void cell_reader_free(struct cell_reader *reader)
{
    FOR_EACH_IN_ARRAY (lane, reader->lanes) {
        drop_message(reader, lane);
        free(lane->text.data);
    }
    arena_free(&reader->arena);
}
