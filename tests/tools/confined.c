/* confined MODE FILE: tries some things that the api program must not be able to do, and prints how each
 * went. MODE is "free" for no sandbox, "api" for the api program's, and "landlock" or "no-landlock" for that
 * sandbox with a filter that lets files be opened, so that Landlock's part shows. */
#include "base/text.h"
#include "cmd/api/confinement.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

static void tell(const char *attempt, bool worked)
{
    dprintf(STDOUT_FILENO, "%s=%s ", attempt, worked ? "ok" : strerrorname_np(errno));
}

int main(int argc, char **argv)
{
    static const struct allowed_call opening[] = {{.number = SCMP_SYS(openat)}, {.number = SCMP_SYS(lseek)}};
    const int host_root = open("/", O_PATH | O_CLOEXEC);
    struct confinement confinement = api_confinement();
    struct error err = {.message = "usage: confined MODE FILE"};

    if (argc == 3 && text_ends_with(argv[1], "landlock")) {
        confinement.calls = opening;
        confinement.call_count = COUNT_OF(opening);
        confinement.landlock &= text_equal(argv[1], "landlock");
    }
    if (argc != 3 || !(text_equal(argv[1], "free") || confine(&confinement, &err))) {
        dprintf(STDERR_FILENO, "%s\n", err.message);
        return 1;
    }
    tell("path", open(argv[2], O_RDONLY) >= 0);
    tell("beneath-descriptor", openat(host_root, argv[2] + 1, O_RDONLY) >= 0);
    tell("socket", socket(AF_UNIX, SOCK_STREAM, 0) >= 0);
    tell("signal", kill(getpid(), 0) == 0);
    tell("new-code", mmap(NULL, 1, PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED);

    const pid_t child = fork();
    if (child == 0)
        _exit(0);
    tell("fork", child > 0);
    execl("/bin/true", "true", NULL);
    tell("exec", false);
    return 0;
}
