/* `exec`. The process has a warden of its own, because the engine must be able to reap it. */
#include "libcontainer-c/oci/oci.h"

bool container_exec(const struct runtime *runtime, const struct exec_options *options, int *exit_status,
                    struct error *err)
{
    OWNED_ARENA arena = {0};
    struct sandbox sandbox;
    OWNED_PROCESS process;

    sandbox_begin(&sandbox, &process, &arena, runtime, options->id);
    if (!sandbox_admit_exec(&process, options, err))
        return false;
    if (options->io.detach)
        return process_detach(&process, err);
    if (!process_launch(&process, err) || !process_start(&process, err)) {
        process_abandon(&process);
        return false;
    }
    process_wait(&process);
    *exit_status = outcome_status(process.outcome);
    return true;
}
