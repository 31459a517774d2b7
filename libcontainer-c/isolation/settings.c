/* What is set in the container's namespaces rather than mounted: names, sysctls and security labels. */
#include "libcontainer-c/isolation/setup.h"

#include "base/fd.h"
#include "base/text.h"
#include "libcontainer-c/linux/procfs.h"

#include <string.h>
#include <unistd.h>

/* A new user namespace has no say over a namespace that was there before it. */
enum vantage vantage_for(const struct setup *setup, enum namespace_type type)
{
    return setup->privileged && config_makes_namespace(setup->config, NS_USER) &&
                   !config_makes_namespace(setup->config, type)
               ? FROM_OUTSIDE
               : FROM_INSIDE;
}

static bool set_names(const struct config *config, struct error *err)
{
    if (!text_is_empty(config->hostname) && sethostname(config->hostname, strlen(config->hostname)) < 0)
        return fail_errno(err, "set the hostname");
    if (!text_is_empty(config->domainname) &&
        setdomainname(config->domainname, strlen(config->domainname)) < 0)
        return fail_errno(err, "set the domain name");
    return true;
}

bool settings_apply(const struct setup *setup, enum vantage vantage, struct error *err)
{
    const struct config *config = setup->config;
    const bool labels = vantage == FROM_INSIDE && process_has_labels(setup->process);
    pair_list sysctls = {0};

    if (vantage_for(setup, NS_UTS) == vantage && !set_names(config, err))
        return false;
    FOR_EACH (sysctl, config->sysctl)
        if (vantage_for(setup, sysctl_namespace(sysctl->key)) == vantage)
            LIST_PUSH(setup->arena, sysctls, *sysctl);
    if (sysctls.count == 0 && !labels)
        return true;

    OWNED_FD procfs = procfs_open_private(err);
    return procfs >= 0 && procfs_set_sysctls(procfs, sysctls, err) &&
           (!labels || procfs_set_labels(procfs, setup->process, err));
}
