#include "tests/unit/unit.h"

#include "base/fd.h"
#include "libcontainer-c/storage/baseline_draft.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

static const struct baseline_sources no_sources = {{-1, -1, -1}};

/* The host has none of these files, so only "kept" can be read. */
static int small_baseline(void)
{
    static const struct stat directory = {.st_mode = S_IFDIR | 0755};
    static const struct stat file = {.st_mode = S_IFREG | 0644, .st_size = 4};
    struct baseline_draft draft = baseline_draft_begin(&arena, (const char *[BASELINE_SOURCES]){"/nosuch"});
    const uint32_t top = baseline_draft_add(&draft, 0, "", &directory);
    const uint32_t secrets = baseline_draft_add(&draft, top, "secrets", &directory);
    const uint32_t source = baseline_draft_add(&draft, top, "source", &directory);

    baseline_draft_add(&draft, secrets, "key", &file);
    baseline_draft_add(&draft, source, "gone", &file);
    baseline_draft_keep(&draft, baseline_draft_add(&draft, source, "kept", &file), json_from("text"));
    draft.entries.items[secrets].flags |= BASELINE_HIDDEN;
    return baseline_draft_finish(&draft, &no_sources, &err);
}

static void a_path_is_masked_if_a_directory_above_it_is(void **state)
{
    CLEANUP(baseline_close) struct baseline baseline = {0};
    OWNED_FD file = small_baseline();

    (void)state;
    assert_true(baseline_map(file, &baseline, &err));
    assert_true(baseline_is_masked(&baseline, "secrets/new/file"));
    assert_null(baseline_find(&baseline, "secrets/key"));
    assert_false(baseline_is_masked(&baseline, "source/kept"));
    assert_false(baseline_is_masked(&baseline, "secret"));
}

static void a_file_that_the_host_has_lost_is_stale_unless_it_was_kept(void **state)
{
    CLEANUP(baseline_close) struct baseline baseline = {0};
    OWNED_FD file = small_baseline();
    string_list stale = {0};
    char text[8] = "";

    (void)state;
    assert_true(baseline_map(file, &baseline, &err));
    assert_int_equal(
        baseline_read(&baseline, &no_sources, baseline_find(&baseline, "source/kept"), text, 7, 1), 3);
    assert_string_equal(text, "ext");
    assert_int_equal(
        baseline_read(&baseline, &no_sources, baseline_find(&baseline, "source/gone"), text, 7, 0), -1);
    assert_int_equal(errno, ESTALE);

    /* QEMU's user-mode emulation, under which the arm64 build is tested, has no openat2. */
    if (syscall(SYS_openat2, -1, "", NULL, 0) < 0 && errno == ENOSYS)
        skip();
    assert_true(baseline_list_stale(&arena, &baseline, &stale, &err));
    assert_string_equal(strings_join(&arena, stale, " "), "source/gone");
}

static void a_baseline_that_is_cut_short_or_of_another_version_is_refused(void **state)
{
    OWNED_FD cut = small_baseline();
    OWNED_FD later = small_baseline();
    struct baseline baseline;

    (void)state;
    for (off_t size = lseek(cut, 0, SEEK_END); size-- > 0;) {
        assert_int_equal(ftruncate(cut, size), 0);
        assert_false(baseline_map(cut, &baseline, &err));
    }
    assert_int_equal(pwrite(later, "2", 1, sizeof BASELINE_MAGIC - 2), 1);
    assert_false(baseline_map(later, &baseline, &err));
}

SUITE(baseline, CASE(a_path_is_masked_if_a_directory_above_it_is),
      CASE(a_file_that_the_host_has_lost_is_stale_unless_it_was_kept),
      CASE(a_baseline_that_is_cut_short_or_of_another_version_is_refused));
