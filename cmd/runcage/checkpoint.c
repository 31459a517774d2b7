#include "cmd/runcage/verb.h"

static bool decline(struct call *call, struct error *err)
{
    (void)call;
    return fail(err, "checkpoint and restore are not supported");
}

const struct verb verb_checkpoint = {
    .name = "checkpoint", .operands = "", .summary = "not supported", .takes_anything = true, .run = decline};
const struct verb verb_restore = {
    .name = "restore", .operands = "", .summary = "not supported", .takes_anything = true, .run = decline};
