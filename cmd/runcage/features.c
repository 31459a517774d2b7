#include "cmd/runcage/verb.h"

#include "libcontainer-c/linux/seccomp.h"
#include "spec/features.h"

#include <stdio.h>

static bool show_features(struct call *call, struct error *err)
{
    (void)err;
    printf("%s", features_encode(call->arena, seccomp_architectures(call->arena),
                                 seccomp_library_version(call->arena))
                     .data);
    return true;
}

const struct verb verb_features = {.name = "features",
                                   .operands = "",
                                   .summary = "print what a config may ask for, as JSON",
                                   .run = show_features};
