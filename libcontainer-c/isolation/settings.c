/* Applies the settings that are not mounts: host and domain names, sysctls and security labels. */
#include "libcontainer-c/isolation/setup.h"

#include "base/fd.h"
#include "base/text.h"
#include "libcontainer-c/linux/procfs.h"

#include <string.h>
#include <unistd.h>

bool settings_apply(const struct setup *setup, enum side side, struct error *err)
{
    const struct config *config = setup->config;
    const bool labels = side == FROM_INSIDE && process_has_labels(setup->process);
    pair_list sysctls = {0};

    if (side_for(setup, NS_UTS) == side) {
        if (!text_is_empty(config->hostname) && sethostname(config->hostname, strlen(config->hostname)) < 0)
            return fail_errno(err, "set the hostname");
        if (!text_is_empty(config->domainname) &&
            setdomainname(config->domainname, strlen(config->domainname)) < 0)
            return fail_errno(err, "set the domain name");
    }
    FOR_EACH (sysctl, config->sysctl)
        if (side_for(setup, sysctl_namespace(sysctl->key)) == side)
            LIST_PUSH(setup->arena, sysctls, *sysctl);
    if (sysctls.count == 0 && !labels)
        return true;

    OWNED_FD procfs = procfs_open_private(err);
    return procfs >= 0 && procfs_set_sysctls(procfs, sysctls, err) &&
           (!labels || procfs_set_labels(procfs, setup->process, err));
}
