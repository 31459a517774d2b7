#include "tests/unit/unit.h"

#include "base/path.h"
#include "base/signals.h"
#include "base/text.h"

#include <errno.h>
#include <signal.h>

TEST(numbers_are_whole_strings_in_range)
{
    static const char *const bad[] = {
        "", " 1", "1 ", "+1", "-1", "1.0", "1e3", "0x10", "18446744073709551616", "1k"};
    uint64_t natural = 0;
    int64_t integer = 0;

    assert_true(number_parse_u64("18446744073709551615", &natural) && natural == UINT64_MAX);
    assert_true(number_parse_i64("-9223372036854775808", &integer) && integer == INT64_MIN);
    assert_false(number_parse_i64("9223372036854775808", &integer) || number_parse_i64("--1", &integer) ||
                 number_parse_i64("-", &integer));
    FOR_EACH_IN_ARRAY (text, bad)
        assert_false(number_parse_u64(*text, &natural));
}

TEST(quantities_have_units)
{
    static const struct {
        const char *text;
        enum unit unit;
        uint64_t value; /* 0 for an error */
    } cases[] = {
        {"512m", UNIT_BYTES, 512 << 20},
        {"512M", UNIT_BYTES, 512 << 20},
        {"512Mi", UNIT_BYTES, 512 << 20},
        {"512 MiB", UNIT_BYTES, 512 << 20},
        {"1.5GiB", UNIT_BYTES, 3 << 29},
        {"77", UNIT_BYTES, 77},
        {"0.3k", UNIT_BYTES, 0},
        {"20000000T", UNIT_BYTES, 0},
        {"1,5G", UNIT_BYTES, 0},
        {"MiB", UNIT_BYTES, 0},
        {"1.", UNIT_BYTES, 0},
        {"90", UNIT_DURATION, 90000},
        {"5m", UNIT_DURATION, 300000},
        {"5ms", UNIT_DURATION, 5},
        {"0.25s", UNIT_DURATION, 250},
        {"5M", UNIT_DURATION, 0},
        {"1h30m", UNIT_DURATION, 0},
        {"0.5", UNIT_CPUS, 500},
        {"250m", UNIT_CPUS, 250},
        {"0.0001", UNIT_CPUS, 0},
        {"1.0", UNIT_COUNT, 0},
        {"1k", UNIT_COUNT, 0},
    };

    FOR_EACH_IN_ARRAY (each, cases) {
        uint64_t value = 0;

        assert_int_equal(quantity_parse(each->text, each->unit, &value), each->value != 0);
        assert_int_equal(value, each->value);
    }
}

TEST(a_formatted_quantity_reads_back_the_same)
{
    assert_string_equal(quantity_format(60000, UNIT_DURATION).text, "60s");
    assert_string_equal(quantity_format(28800000, UNIT_DURATION).text, "8h");
    for (int round = 0; round < 2000; round++) {
        const enum unit unit = (enum unit)pick(4);
        const uint64_t value = pick(5000) * (pick(2) ? UINT64_C(1) << pick(41) : 1000 * pick(4000));
        uint64_t back = 1;

        assert_true(quantity_parse(quantity_format(value, unit).text, unit, &back));
        assert_int_equal(back, value);
    }
}

TEST(paths_are_cleaned_and_compared_by_whole_names)
{
    assert_string_equal(path_clean(&arena, "a//b/./c/../d/"), "/a/b/d");
    assert_string_equal(path_clean(&arena, "/../../..."), "/...");
    assert_string_equal(path_clean(&arena, ""), "/");
    assert_string_equal(path_parent(&arena, "/a"), "/");
    assert_string_equal(path_within("/a/b", "/a"), "/b");
    assert_string_equal(path_within("/a", "/"), "/a");
    assert_null(path_within("/ab", "/a"));
}

TEST(a_pattern_covers_what_is_beneath_its_matches)
{
    assert_true(path_matches("/srv/*", "/srv/a/b"));
    assert_true(path_matches("**/x/y", "/x/x/a/x/y/z"));
    assert_true(path_matches("/a/**/c", "/a/c"));
    assert_false(path_matches("/srv/*", "/srv"));
    assert_false(path_matches("/srv/a", "/srv/ab"));
    assert_false(path_matches("/srv/*/c", "/srv/a/b/c"));
    assert_false(path_matches("/a", "/b/a"));
}

TEST(an_error_is_one_line_and_keeps_its_cause)
{
    errno = ENOENT;
    error_set_errno(&err, "open %2000s", "x");
    assert_says(err.message, ": no such file or directory");
    assert_int_equal(err.code, ENOENT);
    error_set(&err, "a\nb\033c\xff\xc3\xa9");
    error_wrap(&err, "outer");
    assert_string_equal(err.message, "outer: a?b?c?\xc3\xa9");
}

TEST(only_well_formed_utf8_counts)
{
    static const char *const bad[] = {"\xc0\x80", "\xed\xa0\x80", "\xf4\x90\x80\x80", "\xe2\x82", "\x80"};

    assert_true(text_is_utf8("\xe2\x82\xac\xf0\x9f\x98\x80", 7));
    FOR_EACH_IN_ARRAY (text, bad)
        assert_false(text_is_utf8(*text, strlen(*text)));
}

TEST(a_detached_list_leaves_its_origin_alone)
{
    string_list first = {0};

    for (int i = 0; i < 100; i++)
        LIST_PUSH(&arena, first, i == 0 ? "a" : "b");

    string_list second = first;
    LIST_DETACH(&arena, second);
    second.items[0] = "c";
    assert_true(text_starts_with(strings_join(&arena, first, "+"), "a+b+b"));
    assert_null(strings_vector(&arena, second)[100]);
}

TEST(signals_have_names)
{
    assert_int_equal(signal_from_name("sigkill"), SIGKILL);
    assert_int_equal(signal_from_name("RTMIN+3"), SIGRTMIN + 3);
    assert_int_equal(signal_from_name("15"), SIGTERM);
    assert_int_equal(signal_from_name("65"), -1);
    assert_int_equal(signal_from_name("RTMAX+1"), -1);
}

TEST(the_digest_is_sha256)
{
    assert_string_equal(digest_of("abc", 3).hex,
                        "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
}

SUITE(base, CASE(numbers_are_whole_strings_in_range), CASE(quantities_have_units),
      CASE(a_formatted_quantity_reads_back_the_same), CASE(paths_are_cleaned_and_compared_by_whole_names),
      CASE(a_pattern_covers_what_is_beneath_its_matches), CASE(an_error_is_one_line_and_keeps_its_cause),
      CASE(only_well_formed_utf8_counts), CASE(a_detached_list_leaves_its_origin_alone),
      CASE(signals_have_names), CASE(the_digest_is_sha256));
