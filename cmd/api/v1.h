/* runcage's own routes: /v1, /healthz and /metrics. docs/openapi.json describes them. */
#pragma once

#include "cmd/api/request.h"

extern const struct route own_routes[];
