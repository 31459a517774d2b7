/* What the api program may still do once it has confined itself. */
#pragma once

#include "base/confine.h"

struct confinement api_confinement(void);
