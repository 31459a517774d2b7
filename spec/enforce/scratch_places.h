#pragma once

#include "spec/enforce/rules.h"

MUST_CHECK bool enforce_scratch_places(struct enforcement *e);
