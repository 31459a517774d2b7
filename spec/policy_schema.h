/* The policy file's JSON Schema, with which editors can complete and check a policy. */
#pragma once

#include "base/file.h"

struct bytes policy_schema(struct arena *arena);
