/* Writes the JSON document of `runcage features`. */
#include "spec/features.h"

#include "base/text.h"
#include "base/version.h"
#include "spec/config.h"

static void put_enabled(struct json_writer *writer, const char *key, bool enabled)
{
    json_open_object(writer, key);
    json_put_bool(writer, "enabled", enabled);
    json_close_object(writer);
}

static void put_linux(struct arena *arena, struct json_writer *writer, string_list architectures)
{
    static const char *const cgroup_features[] = {"v1", "v2", "systemd", "systemdUser", "rdma"};

    json_open_object(writer, "linux");
    names_encode(writer, "namespaces", namespace_names);
    const string_list all = capability_names(arena, UINT64_MAX);
    string_list known = {0};

    FOR_EACH (name, all)
        if (text_starts_with(*name, "CAP_"))
            LIST_PUSH(arena, known, *name);
    json_put_strings(writer, "capabilities", known);
    json_open_object(writer, "cgroup");
    FOR_EACH_IN_ARRAY (feature, cgroup_features)
        json_put_bool(writer, *feature, true);
    json_close_object(writer);
    json_open_object(writer, "seccomp");
    json_put_bool(writer, "enabled", true);
    names_encode(writer, "actions", action_names);
    names_encode(writer, "operators", comparison_names);
    json_put_strings(writer, "archs", architectures);
    names_encode(writer, "knownFlags", filter_flag_names);
    names_encode(writer, "supportedFlags", filter_flag_names);
    json_close_object(writer);
    put_enabled(writer, "apparmor", true);
    put_enabled(writer, "selinux", true);
    put_enabled(writer, "intelRdt", false);
    put_enabled(writer, "netDevices", true);
    json_open_object(writer, "memoryPolicy");
    names_encode(writer, "modes", memory_policy_modes);
    names_encode(writer, "flags", memory_policy_flags);
    json_close_object(writer);
    json_open_object(writer, "mountExtensions");
    put_enabled(writer, "idmap", true);
    json_close_object(writer);
    json_close_object(writer);
}

struct bytes features_encode(struct arena *arena, string_list architectures, const char *libseccomp_version)
{
    struct json_writer *writer = json_begin(arena, JSON_INDENTED);

    json_open_object(writer, NULL);
    json_put_string(writer, "ociVersionMin", "1.0.0");
    json_put_string(writer, "ociVersionMax", OCI_VERSION);
    json_open_array(writer, "hooks");
    for (enum hook_point point = 0; point < HOOK_POINTS; point++)
        json_put_string(writer, NULL, hook_point_name(point));
    json_close_array(writer);
    json_put_strings(writer, "mountOptions", mount_options_known(arena));
    put_linux(arena, writer, architectures);
    json_open_object(writer, "annotations");
    json_put_string(writer, "io.github.seccomp.libseccomp.version", libseccomp_version);
    json_put_string(writer, "io.runcage.version", RUNCAGE_VERSION);
    json_close_object(writer);
    json_put_strings(writer, "potentiallyUnsafeConfigAnnotations",
                     (string_list){(const char *[]){"org.systemd.property."}, 1, 0});
    json_close_object(writer);
    return json_end(writer);
}
