/* Linked into each sanitized program. Whatever a sanitizer prints also goes to a file that is mapped before
 * main, and so is still in reach after a fork, a pivot, a change of user, a seccomp filter and a close of
 * every descriptor. The file is a count of bytes, and then the text. */
#include <fcntl.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define REPORTS_FILE "/run/sanitizer-reports"

const char *__asan_default_options(void);
const char *__ubsan_default_options(void);
void __sanitizer_on_print(const char *text);
void __wrap___asan_handle_no_return(void);

static struct {
    atomic_uint_least64_t used;
    char text[];
} * reports;
static size_t room;

/* The leak checker has to trace its own process, which a runtime that is not dumpable forbids. A symbolizer
 * is a program, which most of these processes cannot start. */
const char *__asan_default_options(void)
{
    return "detect_leaks=0:symbolize=0:quarantine_size_mb=8:handle_abort=1:handle_sigill=1";
}

const char *__ubsan_default_options(void)
{
    return "print_stacktrace=1:symbolize=0";
}

__attribute__((constructor)) static void map_reports(void)
{
    const int file = open(REPORTS_FILE, O_RDWR | O_CLOEXEC);
    struct stat status;

    if (file < 0 || fstat(file, &status) < 0 ||
        (reports = mmap(NULL, (size_t)status.st_size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0)) ==
            MAP_FAILED) {
        perror("this build is for tests/sanitized.sh: " REPORTS_FILE);
        _exit(125);
    }
    room = (size_t)status.st_size - sizeof *reports;
    close(file);
}

__attribute__((no_sanitize("address", "undefined"))) void __sanitizer_on_print(const char *text)
{
    for (uint64_t at = 0; room > 0 && *text && (at = reports->used++) < room; text++)
        reports->text[at] = *text;
}

/* The real one is for longjmp, which nothing here uses, and makes a call that seccomp filters refuse. */
void __wrap___asan_handle_no_return(void)
{
}
