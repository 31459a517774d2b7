#include "cmd/api/proxy.h"

void proxy_serve(struct request *request)
{
    respond_error(request, 501, "a sandbox's ports are not forwarded");
}
