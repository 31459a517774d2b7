#include "spec/json_check.h"

#include "base/needed.h"

#include <yajl/yajl_parse.h>

bool json_is_well_formed(struct bytes text)
{
    yajl_handle parser = needed(yajl_alloc(NULL, NULL, NULL));
    const bool is_well_formed =
        yajl_parse(parser, (const unsigned char *)text.data, text.length) == yajl_status_ok &&
        yajl_complete_parse(parser) == yajl_status_ok;

    yajl_free(parser);
    return is_well_formed;
}
