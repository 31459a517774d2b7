/* Rules for devices: a container gets the default devices and no others. */
#include "spec/enforce/rules.h"

#include "base/text.h"

#include <sys/stat.h>

static bool is_default_device(const struct device *device)
{
    for (const struct device *known = default_devices; known->path; known++)
        if (text_equal(device->path, known->path) && device->type == known->type &&
            device->major == known->major && device->minor == known->minor)
            return true;
    return false;
}

static bool names_device(const struct device_rule *rule, int64_t major, struct maybe minor)
{
    return rule->type == S_IFCHR && rule->major.set && rule->major.value == major &&
           (!minor.set || (rule->minor.set && rule->minor.value == minor.value));
}

static bool is_default_rule(struct enforcement *e, const struct device_rule *rule)
{
    const device_rule_list defaults = default_device_rules(e->arena);

    FOR_EACH (known, defaults)
        if (names_device(rule, known->major.value, known->minor))
            return true;
    return false;
}

/* Engines add these rules to every container: mknod of any device, /dev/console and /dev/net/tun. They are
 * dropped quietly, because refusing them would refuse every container. */
static bool is_engine_default_rule(const struct device_rule *rule)
{
    return text_equal(rule->access, "m") || names_device(rule, 5, SOME(1)) ||
           names_device(rule, 10, SOME(200));
}

static bool denies_all(const struct device_rule *rule)
{
    return !rule->allow && rule->type == 0 && !rule->major.set && !rule->minor.set &&
           text_equal(rule->access, "rwm");
}

bool enforce_devices(struct enforcement *e)
{
    device_rule_list *rules = &e->config->resources.devices;

    if (text_equal(pairs_find(e->config->annotations, "io.podman.annotations.privileged"), "TRUE"))
        return refuse(e, "enforce", "the container is privileged");
    FOR_EACH (rule, *rules) {
        if (!rule->allow || is_engine_default_rule(rule) || is_default_rule(e, rule))
            continue;
        if (!rule->major.set)
            return refuse(e, "enforce",
                          "the container is privileged: linux.resources.devices allows every device");
        return refuse(e, "enforce", "linux.resources.devices allows a device of major number %d",
                      (int)rule->major.value);
    }
    FOR_EACH (device, e->config->devices)
        if (!is_default_device(device))
            return refuse(e, "enforce", "the bundle adds the device %.200s", device->path);

    /* One rule that denies everything is enough, because the cgroup code appends the default devices. */
    if (rules->count != 1 || !denies_all(&rules->items[0])) {
        *rules = (device_rule_list){0};
        LIST_PUSH(e->arena, *rules, (struct device_rule){.access = "rwm"});
        decide(e, "set", "device rules", NULL, "enforce", "the default devices only");
    }
    return true;
}
