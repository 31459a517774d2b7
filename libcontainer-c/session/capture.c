#include "libcontainer-c/session/capture.h"

#include "base/fd.h"
#include "base/parts.h"

#include <string.h>
#include <sys/mman.h>

/* Mapped and not read, so that the output is in memory only once. */
static bool print_output(FILE *out, const char *key, int file)
{
    struct stat status = {0};
    const bool measured = file < 0 || fstat(file, &status) == 0;
    const size_t length = (size_t)status.st_size;
    char *bytes = length > 0 ? mmap(NULL, length, PROT_READ, MAP_SHARED, file, 0) : MAP_FAILED;

    (void)fprintf(out, "\"%s\":", key);
    json_print_string(out, bytes == MAP_FAILED ? (struct bytes){0} : (struct bytes){bytes, length});
    (void)fputc(',', out);
    return bytes == MAP_FAILED ? measured && length == 0 : munmap(bytes, length) == 0;
}

/* The receipt's own text, so that each of its fields is exactly as in the log. */
static void print_receipt(FILE *out, struct bytes receipt)
{
    const char *end = receipt.data ? memrchr(receipt.data, '}', receipt.length) : NULL;

    if (!end)
        return;
    json_print_text(out, (struct bytes){receipt.data + 1, (size_t)(end - receipt.data - 1)});
    (void)fputc(',', out);
}

bool capture_print_members(FILE *out, const struct capture *capture, bool ran, struct error *err)
{
    print_receipt(out, capture->receipt);

    const bool has_output = print_output(out, "stdout", capture->output);
    if ((!print_output(out, "stderr", capture->errors) || !has_output) && ran)
        ran = fail(err, "the output could not be read back");
    (void)fputs("\"error\":", out);
    if (!ran)
        json_print_string(out, part_of_text(err->message));
    else
        (void)fputs("null", out);
    return ran;
}

bool container_run_captured(const struct runtime *runtime, const struct create_options *options, int input,
                            FILE *out, struct run_result *result, struct error *err)
{
    OWNED_FD output = memfd_create("stdout", MFD_CLOEXEC);
    OWNED_FD errors = memfd_create("stderr", MFD_CLOEXEC);
    const int stdio[] = {input, output, errors};
    struct create_options capturing = *options;

    result->exit_status = 1;
    capturing.io.stdio = stdio;

    bool ran = output >= 0 && errors >= 0 ? sandbox_run(runtime, &capturing, result, err)
                                          : fail_errno(err, "capture the output");
    (void)fputc('{', out);
    if (!capture_print_members(out, &(struct capture){result->receipt, output, errors}, ran, err) && ran) {
        ran = false;
        result->exit_status = 1;
    }
    (void)fputs("}\n", out);
    return ran;
}
