/* Checks JSON that is only passed on. Unlike json_parse it builds no tree, and so needs next to no memory. */
#pragma once

#include "base/file.h"

bool json_is_well_formed(struct bytes text);
