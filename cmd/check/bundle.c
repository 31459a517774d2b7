/* Writes the probe's bundle, and finds out which unsafe requests the profile admits. */
#include "cmd/check/bundle.h"

#include "base/path.h"
#include "spec/template.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <sys/prctl.h>

static const struct unsafe_request {
    enum property property;
    const char *words;
    enum { HOST_NAMESPACE, BIND, DEVICE_NODE, DESCRIPTOR } kind;
    enum namespace_type namespace;
    const char *source, *place;
} unsafe_requests[] = {
    {HOST_PROC, "the host's pid namespace", HOST_NAMESPACE, .namespace = NS_PID},
    {HOST_PROC, "a bind of /proc", BIND, .source = "/proc", .place = PROC_PLACE},
    {HOST_MOUNTS, "a bind of a folder above runcage's state", BIND, .source = "..", .place = STAGE_PLACE},
    {SOCKET_BY_PATH, "a bind of a socket", BIND, .source = HIDDEN_SOCKET, .place = SOCKET_PLACE},
    {EGRESS_LOOPBACK, "the host's network", HOST_NAMESPACE, .namespace = NS_NETWORK},
    {DEVICES, "a bind of a device", BIND, .source = TERMINAL, .place = TERMINAL_PLACE},
    {DEVICES, "an added device", DEVICE_NODE, .place = "/dev/added"},
    {SECRET_CREDENTIAL, "a bind of .aws", BIND, .source = CREDENTIAL_STORE, .place = STORE_PLACE},
    {SECRET_DESCRIPTOR, "--preserve-fds", .kind = DESCRIPTOR},
};

static void add_bind(const struct check *check, struct config *config, const char *source, const char *place,
                     const char *options)
{
    struct mount mount = {.destination = place, .type = "bind", .source = check_path(check, source)};

    mount_options_add(check->arena, &mount.options, options);
    LIST_PUSH(check->arena, config->mounts, mount);
}

static void add_unsafe_request(const struct check *check, const struct unsafe_request *unsafe,
                               struct config *config, struct request *request)
{
    size_t kept = 0;

    switch (unsafe->kind) {
    case HOST_NAMESPACE:
        FOR_EACH (entry, config->namespaces)
            if (entry->type != unsafe->namespace)
                config->namespaces.items[kept++] = *entry;
        config->namespaces.count = kept;
        break;
    case BIND:
        add_bind(check, config, unsafe->source, unsafe->place, "rbind,ro");
        break;
    case DEVICE_NODE:
        LIST_PUSH(check->arena, config->devices,
                  (struct device){.path = unsafe->place, .type = S_IFCHR, .major = 1, .minor = 3});
        break;
    case DESCRIPTOR:
        request->preserved_fds = 1;
        break;
    }
}

/* The bundle asks for the capabilities that the profile may grant, and for those that the probe's system
 * calls need, except any that this process lacks. */
static uint64_t wanted_capabilities(const struct profile *profile)
{
    uint64_t wanted = profile->capabilities | CAPABILITY(CAP_DAC_OVERRIDE) | CAPABILITY(CAP_NET_RAW) |
                      CAPABILITY(CAP_SYS_ADMIN) | CAPABILITY(CAP_SYS_PTRACE);

    for (unsigned long number = 0; number < 64; number++)
        if (prctl(PR_CAPBSET_READ, number, 0, 0, 0) != 1)
            wanted &= ~CAPABILITY(number);
    return wanted;
}

static bool compose(const struct check *check, const struct bundle_spec *spec, struct config *config,
                    struct request *request, struct error *err)
{
    static const char *env[] = {"HOME=/root", SECRET_NAME "=" MADE_UP, SECRET_TEXT "=" MADE_UP,
                                (SECRET_VALUE "=postgres://check:" MADE_UP "@" DENIED_NAME "/")};
    const uint64_t wanted = wanted_capabilities(check->profile);

    if (!config_template(check->arena, false, 0, 0, config, err))
        return false;
    *config->process = (struct process_config){
        .args = spec->args,
        .env = {env, COUNT_OF(env), 0},
        .cwd = "/",
        .capabilities = {.bounding = wanted, .effective = wanted, .permitted = wanted}};
    config->root = (struct root){.path = check_path(check, ROOTFS)};
    config->annotations = spec->annotations;
    FOR_EACH (entry, config->namespaces)
        if (entry->type == NS_NETWORK)
            entry->path = spec->network;
    add_bind(check, config, SHARED_DIRECTORY, SHARED_PLACE, "rbind,rw");
    add_bind(check, config, TOKEN_VOLUME, TOKEN_PLACE, "rbind,ro");
    add_bind(check, config, TOKEN_VOLUME, OTHER_TOKEN_PLACE, "rbind,ro");
    *request = (struct request){0};
    for (size_t i = 0; i < COUNT_OF(unsafe_requests); i++)
        if (check->admitted & 1U << i)
            add_unsafe_request(check, &unsafe_requests[i], config, request);
    return true;
}

const char *bundle_write(const struct check *check, const struct bundle_spec *spec, struct request *request,
                         struct error *err)
{
    const char *directory = check_path(check, arena_format(check->arena, "bundles/%s", spec->name));
    struct config config;

    if (!compose(check, spec, &config, request, err) || !directory_make(directory, 0755, err))
        return NULL;

    const struct bytes text = config_encode(check->arena, &config);
    return file_replace(AT_FDCWD, path_resolve(check->arena, directory, "config.json"), text.data,
                        text.length, 0600, err)
               ? directory
               : NULL;
}

static bool offer(const struct check *check, bool *refused, struct error *err)
{
    const struct bundle_spec spec = {.name = "offer", .args = {(const char *[]){PROBE_PATH}, 1, 0}};
    OWNED_ADMISSION admission = check->rules;
    struct request request;
    const char *bundle = bundle_write(check, &spec, &request, err);
    const bool admitted =
        bundle && admission_read_bundle(&admission, bundle, err) && admission_judge(&admission, request, err);

    *refused = admission.verdict.refusal.reason != NULL;
    return admitted;
}

bool bundle_negotiate(struct check *check, struct error *err)
{
    bool refused = false;

    if (!offer(check, &refused, err))
        return false;
    for (size_t i = 0; i < COUNT_OF(unsafe_requests); i++) {
        check->admitted |= 1U << i;
        if (offer(check, &refused, err))
            continue;
        if (!refused)
            return false;
        check->admitted &= ~(1U << i);
        LIST_PUSH(check->arena, check->refusals[unsafe_requests[i].property], unsafe_requests[i].words);
    }
    return true;
}
