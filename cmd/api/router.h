/* Decides who serves a request: one of runcage's own routes, one of E2B's, or a port in a sandbox. */
#pragma once

#include "cmd/api/request.h"

void router_serve(struct request *request);
