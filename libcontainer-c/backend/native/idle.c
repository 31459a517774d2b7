/* What runs in place of a pod's pause container: it holds the namespaces, and reaps orphans. */
#include "libcontainer-c/isolation/setup.h"

#include <signal.h>
#include <unistd.h>

/* Init's handlers for the signals that ask it to stop are still in place, but a pause container
 * that is asked to stop has done its job. */
static void leave(int signal)
{
    (void)signal;
    _exit(0);
}

void idle_main(void)
{
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_IGN}, NULL);
    sigaction(SIGTERM, &(struct sigaction){.sa_handler = leave}, NULL);
    sigaction(SIGINT, &(struct sigaction){.sa_handler = leave}, NULL);
    for (;;)
        pause();
}
