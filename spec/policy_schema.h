/* The policy file's JSON Schema, for editors. It follows from the table of keys. */
#pragma once

#include "base/file.h"

struct bytes policy_schema(struct arena *arena);
