/* tenant_pull TENANT REFERENCE STORAGE-LIMIT [PRIVATE-RANGE...]: pulls as a request would, with no service.
 * The variables NETWORK_PROXY and NETWORK_DENY set those keys of the profile. */
#include "libcontainer-c/state/runtime.h"
#include "libcontainer-c/storage/image_pull.h"

#include <stdlib.h>

int main(int count, char **arguments)
{
    OWNED_ARENA arena = {0};
    OWNED_IMAGE_STORE store = NO_IMAGE_STORE;
    struct profile profile = {0};
    struct image image;
    struct error err;

    if (count < 4 || !quantity_parse(arguments[3], UNIT_BYTES, &profile.max_storage))
        return 2;
    profile.network.proxy = getenv("NETWORK_PROXY");
    if (getenv("NETWORK_DENY"))
        LIST_PUSH(&arena, profile.network.deny, getenv("NETWORK_DENY"));
    for (int i = 4; i < count; i++)
        LIST_PUSH(&arena, profile.network.private_ranges, arguments[i]);
    if (image_store_open(&arena, runtime_images(&arena), &store, &err) &&
        image_pull_for_tenant(&arena, &store, arguments[2], arguments[1], &profile, &image, &err))
        return 0;
    (void)fprintf(stderr, "%s\n", err.message);
    return 1;
}
