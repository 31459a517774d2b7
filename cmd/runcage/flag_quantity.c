#include "cmd/runcage/flag_quantity.h"

bool flag_quantity(const char *flag, const char *text, enum unit unit, uint64_t least, uint64_t most,
                   uint64_t *value, struct error *err)
{
    return !text || (quantity_parse(text, unit, value) && *value >= least && *value <= most) ||
           fail(err, "--%s %s: expected %s to %s", flag, text, quantity_format(least, unit).text,
                quantity_format(most, unit).text);
}
