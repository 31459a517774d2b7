#include "tests/unit/unit.h"

static bool parse(const char *text)
{
    const struct json *root = NULL;

    return json_parse(&arena, "doc", json_from(text), JSON_STRICT, &root, &err);
}

TEST(a_syntax_error_has_its_line_and_path)
{
    static const struct pair cases[] = {
        {"", "doc:1: top level: not valid JSON: the text is empty"},
        {"{'a': [1, ]}", "doc:1: a[1]: not valid JSON: a comma follows the last entry"},
        {"```json\n{}", "doc:1: top level: not valid JSON: unexpected \"`\" outside a string"},
        {"{'a': \xe2\x80\x9cx}", "doc:1: a: not valid JSON: unexpected \"\xe2\x80\x9c\" outside a string"},
        {"{'a': [1,\n2,\n", "doc:3: a[2]: not valid JSON: the text ends too soon"},
        {"{'a': {\n'b': nope}}", "doc:2: a.b: not valid JSON"},
        {"{'a': {'b': 1,\n\n}}", "doc:3: a: not valid JSON: a comma follows the last entry"},
        {"{} {}", "doc:1: top level: not valid JSON: trailing garbage"},
        {"{'a': 1 /* no */}", "doc:1: top level: not valid JSON: comments are not allowed here"},
        {"{'a': {'k': 1,\n'\\u006b': 2}}", "doc:2: a.k: repeated key (first on line 1)"},
        {"['a', 'b\\u0000']", "doc:1: [1]: a string may not hold a NUL"},
        {"{'a': '\xff'}", "doc:1: a: a string is not valid UTF-8"},
        {"\xff\xfe{", "UTF-16"},
    };

    FOR_EACH_IN_ARRAY (each, cases) {
        assert_false(parse(each->key));
        assert_says(err.message, each->value);
    }
}

TEST(depth_and_the_number_of_values_are_bounded)
{
    char *text = arena_alloc(&arena, 2000004, 1);

    memset(text, '[', 32);
    memset(text + 32, ']', 32);
    assert_true(parse(text));
    memset(text, '[', 100000);
    assert_false(parse(text));
    assert_says(err.message, "nested too deeply");
    for (size_t i = 1; i < 2000002; i++)
        text[i] = i % 2 ? '0' : ',';
    assert_false(parse(text));
    assert_says(err.message, "more than a million values");
}

TEST(whatever_bytes_are_written_come_out_as_valid_json)
{
    struct json_writer *writer = json_begin(&arena, JSON_ONE_LINE);

    json_open_object(writer, NULL);
    json_put_string(writer, "a\xff", "\"\n\001\xc3");
    json_put_u64(writer, "n", UINT64_MAX);
    json_close_object(writer);
    assert_string_equal(json_end(writer).data,
                        "{\"a\xef\xbf\xbd\":\"\\\"\\n\\u0001\xef\xbf\xbd\",\"n\":18446744073709551615}\n");
}

TEST(text_that_is_passed_on_loses_its_mark_and_its_controls)
{
    char printed[64] = "";
    FILE *out = fmemopen(printed, sizeof printed, "w");

    json_print_text(out, json_from("\xef\xbb\xbf{'a':\r\n'\xc2\x9b'}"));
    assert_int_equal(fclose(out), 0);
    assert_string_equal(printed, "{\"a\":\"\\u009b\"}");
}

TEST(a_lenient_reader_spells_numbers_plainly_and_never_rounds)
{
    static const struct pair cases[] = {
        {"1.0", "1"},       {"0.000", "0"},
        {"1.5e0", "1.5"},   {"1.073741824E+9", "1073741824"},
        {"5e-02", "0.05"},  {"2500e-3", "2.5"},
        {"1.10", "1.10"},   {"100", "100"},
        {"-1.0", "-1.0"},   {"2e19", "2e19"},
        {"1e-30", "1e-30"}, {"0e9223372036854775807", "0e9223372036854775807"},
    };
    const struct json *root = NULL;

    FOR_EACH_IN_ARRAY (each, cases) {
        assert_true(json_parse(&arena, "doc", json_from(each->key), JSON_LENIENT, &root, &err));
        assert_string_equal(root->text, each->value);
        assert_true(json_parse(&arena, "doc", json_from(each->key), JSON_STRICT, &root, &err));
        assert_string_equal(root->text, each->key);
    }
}

SUITE(json, CASE(a_lenient_reader_spells_numbers_plainly_and_never_rounds),
      CASE(text_that_is_passed_on_loses_its_mark_and_its_controls),
      CASE(a_syntax_error_has_its_line_and_path), CASE(depth_and_the_number_of_values_are_bounded),
      CASE(whatever_bytes_are_written_come_out_as_valid_json));
