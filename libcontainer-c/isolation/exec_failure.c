/* Works out why execve failed, from the first line of the program's file. */
#include "libcontainer-c/isolation/exec_failure.h"

#include "base/fd.h"
#include "base/text.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define CRLF_CAUSE "its #! line ends in a carriage return; save it with Unix line ends (LF, not CRLF)"

/* As much of a file as the kernel reads to find its interpreter. */
enum { MAX_SHEBANG_BYTES = 256 };

struct first_line {
    bool known;
    char text[MAX_SHEBANG_BYTES + 1];
};

static struct first_line read_first_line(const char *program)
{
    OWNED_FD fd = open(program, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    struct first_line line = {0};

    line.known = fd >= 0 && pread(fd, line.text, MAX_SHEBANG_BYTES, 0) >= 0;
    *strchrnul(line.text, '\n') = '\0';
    return line;
}

/* The kernel splits a #! line only at spaces and tabs, so a carriage return stays part of the word before
 * it. */
static const char *interpreter_of(struct arena *arena, const char *shebang)
{
    const char *start = shebang + strlen("#!");

    start += strspn(start, " \t");
    return arena_strndup(arena, start, strcspn(start, " \t"));
}

/* Only env and the shells get a warning. Other interpreters, such as perl, accept the carriage return. */
void exec_warn_of_line_end(const char *program)
{
    OWNED_ARENA arena = {0};
    const struct first_line line = read_first_line(program);

    if (!text_starts_with(line.text, "#!") || !strchr(line.text, '\r'))
        return;

    const char *interpreter = interpreter_of(&arena, line.text);
    const char *name = basename(interpreter);
    if (text_equal(name, "env") || text_equal(name, "sh") || text_equal(name, "bash")) {
        char *shown = arena_strdup(&arena, program);

        text_make_printable(shown);
        dprintf(STDERR_FILENO, "runcage: warning: %s: " CRLF_CAUSE "\n", shown);
    }
}

static const char *script_cause(struct arena *arena, const char *shebang, int code)
{
    const char *interpreter = interpreter_of(arena, shebang);

    if (strchr(interpreter, '\r'))
        return CRLF_CAUSE;
    if (!*interpreter)
        return "its #! line names no interpreter";
    if (access(interpreter, F_OK) < 0 && errno == ENOENT)
        return arena_format(arena, "its #! line names %s, which is not in the container", interpreter);
    if (code == ENOENT || code == EACCES || code == ENOEXEC)
        return arena_format(arena, "its #! line names %s, which cannot be executed", interpreter);
    return NULL;
}

static const char *find_cause(struct arena *arena, const char *line, int code)
{
    if (text_starts_with(line, "#!"))
        return script_cause(arena, line, code);
    if (text_starts_with(line, ELFMAG) && code == ENOENT)
        return "the dynamic loader that it was linked for is not in the container";
    if (code != ENOEXEC)
        return NULL;
    if (text_starts_with(line, ELFMAG))
        return "it is damaged, or is not a program for this processor";
    if (text_starts_with(line, "\xef\xbb\xbf"))
        return "it starts with a byte order mark, where #! must be; save it without one";
    if (text_starts_with(line, "\xff\xfe") || text_starts_with(line, "\xfe\xff"))
        return "it is UTF-16; save it as UTF-8 without a byte order mark";
    return "it does not start with #!; add a line such as #!/bin/sh, or put its interpreter in the command";
}

void exec_explain_failure(const char *program, struct error *err)
{
    OWNED_ARENA arena = {0};

    fail_errno(err, "exec %s", program);

    const int code = err->code;
    const struct first_line line = read_first_line(program);
    const char *cause = line.known ? find_cause(&arena, line.text, code) : NULL;
    if (cause)
        fail(err, "%s (%s)", err->message, cause);
    err->code = code;
}
