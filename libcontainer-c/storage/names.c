/* An image holds the host names and the resolver of the machine that built it, or none. A sandbox gets those
 * of the host base in their place: the gateway answers DNS on the loopback address. */
#include "libcontainer-c/storage/layers.h"

#include "base/fd.h"

#include <string.h>

static const struct pair files[] = {
    {"hostname", OWN_HOSTNAME_FILE},
    {"hosts", OWN_HOSTS_FILE},
    {"resolv.conf", "nameserver 127.0.0.1\n"},
};

bool names_supply(const struct setup *setup, struct error *err)
{
    OWNED_FD etc = rootfs_make(setup->root, "/etc", NODE_DIRECTORY, err);

    FOR_EACH_IN_ARRAY (file, files)
        if (etc < 0 || !file_replace(etc, file->key, file->value, strlen(file->value), 0644, err))
            return fail_within(err, "give the image its /etc/%s", file->key);
    return true;
}
