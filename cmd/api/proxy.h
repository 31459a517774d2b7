/* Passes a request to a port in a sandbox, and the response back. */
#pragma once

#include "cmd/api/request.h"

void proxy_serve(struct request *request);
