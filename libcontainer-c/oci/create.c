/* `create`. */
#include "libcontainer-c/oci/oci.h"

bool container_create(const struct runtime *runtime, const struct create_options *options, struct error *err)
{
    OWNED_ARENA arena = {0};
    struct sandbox sandbox;
    OWNED_PROCESS init;

    sandbox_begin(&sandbox, &init, &arena, runtime, options->id);
    return sandbox_admit(&init, options, err) && process_detach(&init, err);
}
