/* The steps of admission in their order: choose the profile, read the bundle, gather the facts, and judge. */
#include "libcontainer-c/admission/gather.h"

#include "base/fd.h"
#include "base/log.h"
#include "base/path.h"
#include "base/text.h"
#include "libcontainer-c/admission/secret_search.h"
#include "libcontainer-c/state/store.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#define WHY_IGNORED "the policy alone decides how gVisor is run"

struct admission admission_begin(struct arena *arena, enum purpose purpose)
{
    struct admission admission = {.arena = arena,
                                  .purpose = purpose,
                                  .handles.rootfs = -1,
                                  .namespaces_lock = -1,
                                  .base_lock = -1,
                                  .images = NO_IMAGE_STORE,
                                  .image_view = -1};

    FOR_EACH_IN_ARRAY (fd, admission.handles.namespaces)
        *fd = -1;
    return admission;
}

void admission_close(struct admission *admission)
{
    store_unlock(admission->namespaces_lock);
    fd_close(&admission->namespaces_lock);
    fd_close(&admission->handles.rootfs);
    fd_close(&admission->image_view);
    FOR_EACH (fd, admission->handles.vm_files)
        fd_close(fd);
    FOR_EACH (fd, admission->handles.sources)
        fd_close(fd);
    FOR_EACH_IN_ARRAY (fd, admission->handles.namespaces)
        fd_close(fd);
}

struct profile *admission_edit_profile(struct admission *admission)
{
    struct profile *copy = arena_alloc(admission->arena, 1, sizeof *copy);

    *copy = *admission->profile;
    admission->profile = copy;
    return copy;
}

static bool heed_runsc_wishes(struct admission *admission, const struct runsc_wishes *wishes,
                              struct error *err)
{
    struct profile *profile = admission_edit_profile(admission);
    struct gvisor_settings *gvisor = &profile->gvisor;

    if (profile->backend == BACKEND_NATIVE)
        profile->backend = BACKEND_GVISOR;
    admission->no_network = wishes->no_network;
    gvisor->debug_log = wishes->debug_log ? runtime_absolute(admission->arena, wishes->debug_log) : NULL;
    if (gvisor->platform == PLATFORM_DEFAULT)
        gvisor->platform = wishes->platform;
    return wishes->platform == PLATFORM_DEFAULT || wishes->platform == gvisor->platform ||
           fail(err, "refused by profile \"%s\": --platform %s is not its %s (gvisor.platform)",
                profile->name, name_of(platform_names, (int)wishes->platform),
                name_of(platform_names, (int)gvisor->platform));
}

/* runsc's other flags do not select gVisor, so they are handled on every back end. A flag may make the
 * sandbox stricter, and is otherwise ignored with a warning. */
static void heed_other_runsc_flags(struct admission *admission, const struct runsc_wishes *wishes)
{
    const struct profile *asked = admission->profile;

    admission->ignored_flags = wishes->ignored;
    LIST_DETACH(admission->arena, admission->ignored_flags);
    if (wishes->directfs && !(asked->backend == BACKEND_GVISOR && asked->gvisor.directfs))
        LIST_PUSH(admission->arena, admission->ignored_flags, "--directfs=true");
    if (wishes->no_directfs && asked->gvisor.directfs)
        admission_edit_profile(admission)->gvisor.directfs = false;
    FOR_EACH (flag, admission->ignored_flags)
        log_warning("ignored runsc's flag %s: " WHY_IGNORED, *flag);
}

bool admission_choose_profile(struct admission *admission, const struct runtime *runtime, struct error *err)
{
    admission->root = runtime_root(admission->arena, runtime);
    admission->systemd_cgroup = runtime->systemd_cgroup;
    if (!runtime_load_policy(admission->arena, runtime, &admission->policy, err))
        return false;
    admission->profile =
        policy_profile(&admission->policy, runtime->profile ? runtime->profile : "default", err);
    if (!admission->profile)
        return false;

    const string_list warnings = policy_warnings(admission->arena, &admission->policy, admission->profile);
    FOR_EACH (warning, warnings)
        log_warning("profile \"%s\": %s", admission->profile->name, *warning);
    if (runtime->runsc.gvisor && !heed_runsc_wishes(admission, &runtime->runsc, err))
        return false;
    heed_other_runsc_flags(admission, &runtime->runsc);
    return true;
}

bool admission_read_bundle(struct admission *admission, const char *bundle, struct error *err)
{
    OWNED_FD found = open(bundle, O_PATH | O_CLOEXEC);
    const char *path = found < 0 ? NULL : fd_path(admission->arena, found);
    OWNED_ARENA scratch = {0};
    struct stat status;
    struct bytes text;

    if (!path || fstat(found, &status) < 0)
        return fail_errno(err, "open bundle %s", bundle);

    const bool is_config = admission->purpose == TO_EXPLAIN && !S_ISDIR(status.st_mode);
    admission->bundle = is_config ? path_parent(admission->arena, path) : path;
    admission->config_path = is_config ? bundle : path_resolve(admission->arena, path, "config.json");
    if (!file_read(&scratch, AT_FDCWD, admission->config_path, JSON_MAX_BYTES, &text, err))
        return err->code == ENOENT ? fail(err, "JSON specification file %s not found", admission->config_path)
                                   : false;
    if (!config_parse(admission->arena, admission->config_path, text, &admission->config, err))
        return false;
    if (!admission->profile->enforce)
        resources_settle_zero_pids(&admission->config.resources, admission->config.oci_version);
    return true;
}

bool gather_caller(struct facts *facts, struct error *err)
{
    OWNED_ARENA arena = {0};
    struct bytes score;

    for (int resource = 0; resource < RLIMIT_NLIMITS; resource++) {
        struct rlimit limit;

        if (getrlimit((__rlimit_resource_t)resource, &limit) < 0)
            return fail_errno(err, "read the caller's limits");
        facts->hard_limits[resource] = limit.rlim_max;
    }
    return file_read(&arena, AT_FDCWD, "/proc/self/oom_score_adj", 64, &score, err) &&
           (number_parse_i64(strsep(&score.data, "\n"), &facts->oom_score_adj) ||
            fail(err, "/proc/self/oom_score_adj holds no number"));
}

static void gather_cgroup(struct admission *admission)
{
    const char *path = admission->config.cgroups_path;
    struct cgroup cgroup;
    struct error err;

    /* Neither of these cgroups can be occupied: the default path is new every time, and systemd itself
     * refuses a name that is taken. */
    if (!path || admission->systemd_cgroup)
        return;
    if (text_equal(path_clean(admission->arena, path), "/")) {
        admission->facts.cgroup_occupied = true;
    } else if (cgroup_locate(admission->arena, path, &cgroup, &err)) {
        admission->facts.cgroup_occupied = cgroup_is_occupied(&cgroup);
        admission->facts.cgroup_within_another = cgroup_is_within_claimed(&cgroup);
    } else {
        note_unexamined(admission, NULL, "whether the cgroup is occupied", &err);
    }
}

/* There is no falling back to another back end, so if the profile's is not available, the sandbox is
 * refused. */
static bool prepare_backend(struct admission *admission, struct error *err)
{
    struct verdict *verdict = &admission->verdict;
    const struct backend_kind *backend = backend_named(verdict->plan.sandbox.backend);

    if (!backend->prepare ||
        backend->prepare(admission->arena, &verdict->plan.sandbox, runtime_cache(admission->arena),
                         &admission->handles, &admission->backend_version, err))
        return true;

    /* `explain` only notes the problem, because the bundle may be meant for another host. */
    if (admission->purpose == TO_EXPLAIN) {
        LIST_PUSH(
            admission->arena, admission->facts.unchecked,
            arena_format(admission->arena, "the back end, which this host would refuse: %s", err->message));
        return true;
    }
    verdict->refusal =
        (struct refusal){.reason = arena_strdup(admission->arena, err->message), .key = "backend"};
    return fail(err, "refused by profile \"%s\": %s", admission->profile->name, verdict->refusal.reason);
}

/* Enforcement may run twice. The first verdict says which binds are kept, and only those are searched for
 * secrets, so that a bind of / is refused without a walk through /proc. If the search finds any, they are
 * further facts for a second verdict. */
static bool reach_verdict(struct admission *admission, struct error *err)
{
    const struct plan asked = plan_from_config(&admission->config);
    bool found = false;

    return enforce(admission->arena, AT_CREATE, &asked, admission->profile, &admission->facts,
                   &admission->verdict, err) &&
           secret_search_binds(admission, &found, err) &&
           (!found || enforce(admission->arena, AT_CREATE, &asked, admission->profile, &admission->facts,
                              &admission->verdict, err));
}

/* Enforcement comes before the check for missing facts. A bundle that is both refused and incomplete is then
 * told of the refusal, which supplying the missing file would not mend. */
bool admission_judge(struct admission *admission, struct request request, struct error *err)
{
    admission->facts.request = request;

    /* This is done as late as possible, so that it also removes the rules that `once --allow` has added. */
    if (admission->no_network) {
        struct network_settings *network = &admission_edit_profile(admission)->network;

        network->allow = network->listen = (string_list){0};
    }

    /* `explain` always answers as if for root, whoever asks. */
    admission->facts.rootless = admission->purpose == TO_CREATE && runtime_is_rootless();
    if (!gather_caller(&admission->facts, err) || !gather_files(admission, err))
        return false;
    gather_namespaces(admission);
    gather_cgroup(admission);
    if (!reach_verdict(admission, err))
        return false;
    FOR_EACH (flag, admission->ignored_flags)
        LIST_PUSH(admission->arena, admission->verdict.decisions,
                  (struct decision){"ignored", arena_format(admission->arena, "runsc flag %s", *flag),
                                    "backend", WHY_IGNORED});
    return check_no_gaps(admission, err) && prepare_backend(admission, err);
}
