/* Rules for bind mounts: secrets are removed, dangerous sources are refused, and everything but volumes is
 * made read-only. */
#include "spec/enforce/rules.h"

#include "base/path.h"
#include "base/text.h"
#include "spec/masks.h"

#include <string.h>
#include <sys/stat.h>

static bool remove_if_secret(struct enforcement *e, const struct mount *mount,
                             const struct source_facts *facts)
{
    const struct host_object *source = &facts->self;

    if (is_engine_secret(source) || path_within(mount->destination, "/run/secrets") ||
        path_within(mount->destination, "/var/run/secrets"))
        decide(e, "removed", "mount", mount->destination, "mounts.allow",
               "a secret or a service-account token");
    else if (source->type != S_IFDIR && is_masked_name(e->profile, path_leaf(source->names.items[0])))
        decide(e, "removed", "mount", mount->destination, "mounts.mask",
               "a file with a masked name" HOW_TO_SHOW);
    else if (source->type != S_IFDIR && facts->findings.files.count > 0)
        decide(e, "removed", "mount", mount->destination, "mounts.mask",
               "a file that holds a credential" HOW_TO_SHOW);
    else
        return false;
    return true;
}

static bool check_source(struct enforcement *e, const struct source_facts *source)
{
    const char *path = source->self.names.items[0];
    const char *danger = host_object_danger(e, &source->self);

    /* A credential store in a volume is masked and not refused. The workload may have created it, and a
     * refusal would then keep the container from ever starting again. */
    if (!danger && source->origin != ORIGIN_NAMED_VOLUME && source->origin != ORIGIN_CLAIM)
        danger = entries_danger(e, source);
    if (danger)
        return refuse(e, "mounts.allow", "mount %.300s %s", path, danger);
    FOR_EACH (submount, source->submounts) {
        danger = is_engine_secret(submount) ? "is a secret" : host_object_danger(e, submount);
        if (danger && !is_listed(submount, e->profile->mounts_allow))
            return refuse(e, "mounts.allow", "mount %.200s brings along %.200s, which %s", path,
                          submount->names.items[0], danger);
    }
    return true;
}

static void mask_findings(struct enforcement *e, struct mount *mount, const struct source_facts *source)
{
    const struct mask_request request = {
        .profile = e->profile,
        .names = source->self.names,
        .findings = &source->findings,
        .subject = arena_format(e->arena, "path %s", mount->destination),
        .writable = !mount_is_read_only(&mount->options),
    };

    mount->masks_apply = true;
    mount->masks = masks_choose(e->arena, &request, &e->verdict->decisions);
}

/* Whether this is one of the binds that engines need writable. The source must look like one that an engine
 * makes, or a bundle could get any host directory writable by mounting it at /dev/shm. */
static bool is_engine_writable(const struct mount *mount, const struct host_object *source)
{
    const bool examined = source->type != 0;
    const char *path = source->names.items[0];

    if (text_equal(mount->destination, "/dev/shm") && text_equal(path_leaf(path), "shm") &&
        (path_matches("**/userdata/shm", path) || path_matches("**/sandboxes/*/shm", path) ||
         path_matches("**/containers/*/mounts/shm", path)))
        return !examined || (source->mount_root && text_equal(source->fs_type, "tmpfs"));

    /* A pod's termination log. */
    return path_matches("**/kubelet/pods/*/containers/*/*", path) && (!examined || source->type == S_IFREG);
}

/* Returns CHARGE_NOTHING unless this is a volume that the profile lets the workload write. */
static enum charge charge_for(const struct profile *profile, enum source_origin origin)
{
    if (origin == ORIGIN_OWN_VOLUME && profile->volumes != VOLUMES_NONE)
        return CHARGE_ALL;
    if ((origin == ORIGIN_NAMED_VOLUME || origin == ORIGIN_CLAIM) && profile->volumes == VOLUMES_ALL)
        return CHARGE_GROWTH;
    return CHARGE_NOTHING;
}

/* Turns MOUNT_ATTR_ bits on for a mount and all mounts beneath it. Returns whether that changed anything. */
static bool restrict_mount(struct mount *mount, uint64_t attributes)
{
    struct mount_options *options = &mount->options;
    struct mount_attributes *scope = options->recursive ? &options->tree : &options->top;
    const uint64_t held = options->recursive ? options->tree.set
                                             : (options->top.set & ~options->tree.clear) | options->tree.set;

    if ((held & attributes) == attributes)
        return false;
    options->top.clear &= ~attributes;
    options->tree.clear &= ~attributes;
    scope->set |= attributes;
    return true;
}

static void restrict_access(struct enforcement *e, struct mount *mount, const struct source_facts *facts,
                            bool exempt)
{
    const struct host_object *source = &facts->self;
    const enum charge charge = charge_for(e->profile, facts->origin);
    const bool is_volume = facts->origin == ORIGIN_OWN_VOLUME || facts->origin == ORIGIN_NAMED_VOLUME ||
                           facts->origin == ORIGIN_CLAIM;
    const bool wants_write = !mount_is_read_only(&mount->options);
    const bool listed = is_listed(source, e->profile->mounts_writable);
    const bool writable =
        wants_write && (listed || charge != CHARGE_NOTHING || is_engine_writable(mount, source));
    const uint64_t attributes = MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV | (writable ? 0 : MOUNT_ATTR_RDONLY);
    const char *key = is_volume && !listed ? "mounts.volumes" : "mounts.writable";

    if (restrict_mount(mount, attributes)) {
        if (wants_write && !writable)
            decide(e, "read-only", "mount", mount->destination, key, NULL);
        else
            decide(e, "set", "mount", mount->destination, key,
                   writable ? "nosuid and nodev; it stays writable"
                            : "nosuid, nodev and read-only throughout");
    }
    mount->charge = writable ? charge : CHARGE_NOTHING;

    /* A socket in the pod's own volume belongs to a sidecar, so it stays reachable even in a read-only
     * mount. */
    mount->sockets_shut = !writable && !listed && !exempt && facts->origin != ORIGIN_OWN_VOLUME;
}

/* runcage cannot resize the tmpfs that an engine binds at /dev/shm. If that tmpfs is larger than the scratch
 * limit, the container gets a new one in its place. Returns whether the mount was replaced. */
static bool replace_if_large_shm(struct enforcement *e, struct mount *mount, const struct host_object *source)
{
    const uint64_t most = e->plan->limits[LIMIT_SCRATCH];

    if (source->type != S_IFDIR || mount_is_read_only(&mount->options) ||
        !is_engine_writable(mount, source) || is_listed(source, e->profile->mounts_writable) ||
        most == NO_LIMIT || (source->capacity > 0 && source->capacity <= most))
        return false;
    *mount = (struct mount){.destination = mount->destination, .type = "tmpfs", .source = "shm"};
    mount_options_add(e->arena, &mount->options, "nosuid,nodev,noexec,mode=1777");
    decide(e, "replaced", "mount", mount->destination, "limits.scratch",
           "by a tmpfs of its own: the engine's is too large");
    return true;
}

static bool is_same_mapping(id_mapping_list a, id_mapping_list b)
{
    return a.count == b.count && (a.count == 0 || memcmp(a.items, b.items, a.count * sizeof *a.items) == 0);
}

/* An ID-mapped mount can make the workload the owner of files that belong to host users, root included. So
 * only the container's own mapping is accepted, and only on sources that hold the workload's files or that
 * the policy lists. */
static bool check_id_mapping(struct enforcement *e, const struct mount *mount, enum source_origin origin,
                             bool exempt)
{
    const struct config *config = e->config;

    if (mount->options.id_mapping == MAP_NOTHING)
        return true;
    if (config->uid_mappings.count == 0 ||
        (mount->uid_mappings.count > 0 && !(is_same_mapping(mount->uid_mappings, config->uid_mappings) &&
                                            is_same_mapping(mount->gid_mappings, config->gid_mappings))))
        return refuse(e, "enforce", "mount %.200s maps user IDs in another way than the container does",
                      mount->destination);

    const bool is_workloads =
        origin == ORIGIN_NAMED_VOLUME ? e->profile->volumes == VOLUMES_ALL : origin != ORIGIN_HOST;
    return is_workloads || exempt ||
           refuse(e, "mounts.allow",
                  "mount %.200s maps user IDs, which would open files that are not the workload's",
                  mount->destination);
}

bool enforce_bind(struct enforcement *e, struct mount *mount, bool *keep)
{
    const struct source_facts *source = &e->facts->sources.items[mount->fact];
    const bool exempt = is_listed(&source->self, e->profile->mounts_allow);

    /* Such sources hold no host files, only what an image brought or what the workload wrote itself. */
    const bool is_own = source->origin == ORIGIN_OWN_VOLUME || source->origin == ORIGIN_IMAGE;

    if (mount->only_judged) {
        *keep = false;
        return exempt ||
               (is_engine_secret(&source->self)
                    ? refuse(e, "mounts.allow", "mount %.300s is a secret", source->self.names.items[0])
                    : check_source(e, source));
    }
    if (!exempt && !is_own) {
        *keep = !remove_if_secret(e, mount, source);
        if (!*keep)
            return true;
        if (!check_source(e, source))
            return false;
    }
    if (!check_id_mapping(e, mount, source->origin, exempt))
        return false;
    if (replace_if_large_shm(e, mount, &source->self))
        return true;
    restrict_access(e, mount, source, exempt);
    if (!exempt && !is_own && !mount->masks_apply)
        mask_findings(e, mount, source);
    return true;
}

static bool is_part_of(const struct enforcement *e, const struct mount *part, const struct mount *whole)
{
    FOR_EACH (name, e->facts->sources.items[part->fact].self.names)
        if (path_within(*name, e->facts->sources.items[whole->fact].self.names.items[0]))
            return true;
    return false;
}

void charge_each_volume_once(struct enforcement *e)
{
    FOR_EACH (mount, e->config->mounts) {
        if (mount->charge == CHARGE_NOTHING)
            continue;
        FOR_EACH (other, e->config->mounts)
            if (other != mount && other->charge != CHARGE_NOTHING && is_part_of(e, mount, other))
                mount->charge = CHARGE_NOTHING;
    }
}
