#include "tests/fuzz/support/fuzz.h"

#include "base/fd.h"
#include "base/number.h"
#include "base/path.h"

#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/param.h>
#include <time.h>

#define SEPARATOR "\n---\n"

int LLVMFuzzerInitialize(const int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

struct error err;

/* libFuzzer's own limit is by the wall clock. It takes SIGUSR1 for the word to stop and print its figures. */
static void limit_cpu_time(const char *text)
{
    struct sigevent stop = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGUSR1};
    int64_t seconds = 0;
    timer_t timer = NULL;

    require(number_parse_i64(text, &seconds) && timer_create(CLOCK_PROCESS_CPUTIME_ID, &stop, &timer) == 0);
    require(timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_sec = seconds}, NULL) == 0);
}

int LLVMFuzzerInitialize(const int *argc, char ***argv)
{
    (void)argc, (void)argv;
    if (getenv("FUZZ_CPU_SECONDS"))
        limit_cpu_time(getenv("FUZZ_CPU_SECONDS"));
    sigaction(SIGPIPE, &(struct sigaction){.sa_handler = SIG_IGN}, NULL);
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    OWNED_ARENA arena = {0};

    err.message[0] = '\0';
    fuzz_one(&arena, exact_copy(&arena, data, size));
    return 0;
}

void breach(const char *file, int line, const char *condition)
{
    (void)fprintf(stderr, "%s:%d: does not hold: %s\nthe last error: %s\n", file, line, condition,
                  err.message);
    abort();
}

void require_same_at(const char *file, int line, struct bytes a, struct bytes b)
{
    if (a.length == b.length && (a.length == 0 || memcmp(a.data, b.data, a.length) == 0))
        return;
    (void)fprintf(stderr, "one:   %.*s\nother: %.*s\n", (int)a.length, a.data, (int)b.length, b.data);
    breach(file, line, "the two are the same");
}

struct bytes exact_copy(struct arena *arena, const void *data, size_t length)
{
    return (struct bytes){arena_strndup(arena, length > 0 ? data : "", length), length};
}

struct bytes next_section(struct arena *arena, struct bytes *rest)
{
    const char *end = memmem(rest->data, rest->length, SEPARATOR, strlen(SEPARATOR));
    const struct bytes section =
        exact_copy(arena, rest->data, end ? (size_t)(end - rest->data) : rest->length);
    const size_t used = section.length + (end ? strlen(SEPARATOR) : 0);

    *rest = (struct bytes){rest->data + used, rest->length - used};
    return section;
}

part_list split_up(struct arena *arena, struct bytes whole)
{
    part_list pieces = {0};
    uint64_t state = whole.length;

    for (size_t i = 0; i < whole.length; i++)
        state = state * 31 + (uint8_t)whole.data[i];

    /* From a byte at a time, to a few pieces in all. */
    const size_t longest = (size_t)1 << state % 7;
    for (size_t at = 0; at < whole.length; at += pieces.items[pieces.count - 1].length) {
        state = state * 6364136223846793005U + 1442695040888963407U;
        LIST_PUSH(arena, pieces,
                  exact_copy(arena, whole.data + at, MIN(whole.length - at, 1 + (state >> 33) % longest)));
    }
    return pieces;
}

const char *scratch_path(struct arena *arena, const char *name)
{
    static char directory[PATH_MAX];

    if (!*directory) {
        text_format(directory, sizeof directory, "%s/fuzz.XXXXXX",
                    getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp");
        require(mkdtemp(directory));
    }
    return path_resolve(arena, directory, name);
}

const char *scratch_write(struct arena *arena, const char *name, struct bytes content)
{
    const char *path = scratch_path(arena, name);

    require(directory_make(path_parent(arena, path), 0700, &err));

    OWNED_FD file = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0700);
    require(file >= 0 && fd_write_all(file, content.data, content.length));
    return path;
}

static FILE *real_stdout;
static struct bytes printed;

void printing_begin(void)
{
    real_stdout = stdout;
    stdout = open_memstream(&printed.data, &printed.length);
    require(stdout);
}

struct bytes printing_end(struct arena *arena)
{
    require(fclose(stdout) == 0);
    stdout = real_stdout;

    const struct bytes copy = exact_copy(arena, printed.data, printed.length);
    free(printed.data);
    return copy;
}

bool is_harmless_text(struct bytes text)
{
    for (size_t at = 0, length = 0; at < text.length; at += length) {
        length = text_utf8_length(text.data + at, text.length - at);
        if (length == 0 ||
            (text_is_control(text.data + at, length) && text.data[at] != '\n' && text.data[at] != '\t'))
            return false;
    }
    return true;
}
