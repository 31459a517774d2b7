/* The text of the default config, and its changes for a rootless user. */
#include "spec/template.h"

#include "base/text.h"
#include "base/version.h"

/* clang-format off */
static char template_text[] = JSON_TEXT({
    "ociVersion": "1.0.0",
    "process": {
        "terminal": true,
        "user": {"uid": 0, "gid": 0},
        "args": ["sh"],
        "env": ["PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", "TERM=xterm"],
        "cwd": "/",
        "capabilities": {
            "bounding": ["CAP_AUDIT_WRITE", "CAP_KILL", "CAP_NET_BIND_SERVICE"],
            "effective": ["CAP_AUDIT_WRITE", "CAP_KILL", "CAP_NET_BIND_SERVICE"],
            "permitted": ["CAP_AUDIT_WRITE", "CAP_KILL", "CAP_NET_BIND_SERVICE"]
        },
        "rlimits": [{"type": "RLIMIT_NOFILE", "hard": 1024, "soft": 1024}],
        "noNewPrivileges": true
    },
    "root": {"path": "rootfs", "readonly": true},
    "hostname": "runcage",
    "mounts": [
        {"destination": "/proc", "type": "proc", "source": "proc"},
        {"destination": "/dev", "type": "tmpfs", "source": "tmpfs",
         "options": ["nosuid", "strictatime", "mode=755", "size=65536k"]},
        {"destination": "/dev/pts", "type": "devpts", "source": "devpts",
         "options": ["nosuid", "noexec", "newinstance", "ptmxmode=0666", "mode=0620", "gid=5"]},
        {"destination": "/dev/shm", "type": "tmpfs", "source": "shm",
         "options": ["nosuid", "noexec", "nodev", "mode=1777", "size=65536k"]},
        {"destination": "/dev/mqueue", "type": "mqueue", "source": "mqueue",
         "options": ["nosuid", "noexec", "nodev"]},
        {"destination": "/sys", "type": "sysfs", "source": "sysfs",
         "options": ["nosuid", "noexec", "nodev", "ro"]},
        {"destination": "/sys/fs/cgroup", "type": "cgroup", "source": "cgroup",
         "options": ["nosuid", "noexec", "nodev", "relatime", "ro"]}
    ],
    "linux": {
        "resources": {"devices": [{"allow": false, "access": "rwm"}]},
        "namespaces": [
            {"type": "pid"}, {"type": "network"}, {"type": "ipc"}, {"type": "uts"}, {"type": "mount"}
        ],
        "maskedPaths": [
            "/proc/acpi", "/proc/asound", "/proc/kcore", "/proc/keys", "/proc/latency_stats",
            "/proc/timer_list", "/proc/timer_stats", "/proc/sched_debug", "/sys/firmware", "/proc/scsi"
        ],
        "readonlyPaths": ["/proc/bus", "/proc/fs", "/proc/irq", "/proc/sys", "/proc/sysrq-trigger"]
    }
});
/* clang-format on */

bool config_template(struct arena *arena, bool rootless, uint32_t uid, uint32_t gid, struct config *config,
                     struct error *err)
{
    if (!config_parse(arena, "the template", (struct bytes){template_text, sizeof template_text - 1}, config,
                      err))
        return false;
    config->oci_version = OCI_VERSION;
    if (rootless) {
        LIST_PUSH(arena, config->namespaces, (struct namespace_entry){NS_USER, NULL});
        LIST_PUSH(arena, config->uid_mappings, (struct id_mapping){0, uid, 1});
        LIST_PUSH(arena, config->gid_mappings, (struct id_mapping){0, gid, 1});
        config->resources = (struct resources){0};
        /* Group 5 (tty) has no mapping in a rootless container, so mounting devpts with it would fail. */
        FOR_EACH (mount, config->mounts)
            if (text_equal(mount->type, "devpts"))
                mount_data_replace(arena, &mount->options, "gid", "0");
    }
    return true;
}
