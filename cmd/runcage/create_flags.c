#include "cmd/runcage/create_flags.h"

#include "base/number.h"

#include <fcntl.h>
#include <unistd.h>

bool create_options_from(const struct call *call, struct create_options *options, struct error *err)
{
    const struct create_flags *flags = call->flags;
    uint64_t preserved = 0;

    if (flags->preserve_fds && (!number_parse_u64(flags->preserve_fds, &preserved) || preserved > INT16_MAX))
        return fail(err, "invalid value \"%s\" for flag -preserve-fds", flags->preserve_fds);

    /* A gap would be filled by one of the runtime's own descriptors, which are all close-on-exec. */
    for (int fd = STDERR_FILENO + 1; fd <= STDERR_FILENO + (int)preserved; fd++)
        if (fcntl(fd, F_GETFD) != 0)
            return fail(err, "--preserve-fds: descriptor %d is not open", fd);
    *options = flags->options;
    options->id = call->operands.items[0];
    options->request.preserved_fds = (unsigned)preserved;
    if (!options->bundle)
        options->bundle = ".";
    return true;
}
