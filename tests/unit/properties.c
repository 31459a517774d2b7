/* Seeded random bundles under seeded random profiles. */
#include "tests/unit/unit.h"

#include "base/text.h"
#include "spec/saved_plan.h"

#define F(...) arena_format(&arena, __VA_ARGS__)

enum { ROUNDS = 3000 };

static const char *some_of(const char *(*item)(void), uint64_t most)
{
    string_list items = {0};

    for (uint64_t count = pick(most + 1); count > 0; count--)
        LIST_PUSH(&arena, items, item());
    return strings_join(&arena, items, ",");
}

static const char *a_number(void)
{
    return PICK("null", "-1", "0", "1", "100", "1000", "50000", "100000", "999999", "67108864", "8589934592",
                "9223372036854775807");
}

static const char *a_capability(void)
{
    return PICK("'CAP_CHOWN'", "'CAP_KILL'", "'CAP_SYS_ADMIN'", "'CAP_NET_RAW'", "'CAP_SETUID'",
                "'CAP_UNHEARD_OF'");
}

static const char *a_variable(void)
{
    return PICK("'PATH=/bin'", "'HOME=/'", "'HOME='", "'HOME=/home/a/'", "'HOME=/root'", "'TASK_A=1'",
                "'TASK_B=x://u:secret@h'", "'KEY=secret'", "'RUNCAGE_EXECUTION=secret'");
}

static const char *a_mount(void)
{
    const char *place = PICK("/a", "/tmp", "/home", "/dev", "/dev/shm", "/workspace/b", "/run/secrets/x");
    const char *flags = F("'%s','%s'", PICK("rw", "ro", "rrw", "rro", "defaults"),
                          PICK("suid", "rsuid", "rdev", "nodev", "rslave", "private"));

    if (pick(2))
        return F("{'destination':'%s','type':'tmpfs','options':[%s,'%s']}", place, flags,
                 PICK("size=0", "size=1k", "size=9t", "size=90%", "nr_inodes=0", "nr_inodes=40", "mode=700"));
    return F("{'destination':'%s','source':'%s','options':['%s',%s]}", place,
             PICK("/srv/data", "/srv/writable/a", "/srv/writables", "/x/kubernetes.io~secret/s"),
             PICK("bind", "rbind"), flags);
}

static const char *a_profile(void)
{
    return F(
        "{'p':{'identity':'%s','extends':'%s','capabilities':[%s],'mounts':{'writable':['/srv/writable']},"
        "'limits':{'cpus':%s,'memory':%s,'pids':%s,'openFiles':%s,'scratch':%s,'scratchFiles':%s}}}",
        PICK("bundle", "unique"), PICK("default", "agent"),
        PICK("", "'CAP_CHOWN'", "'CAP_KILL','CAP_SETUID'"), PICK("0.01", "0.333", "4", "'none'"),
        PICK("'1m'", "'1g'", "'none'"), PICK("1", "500", "'none'"), PICK("8", "4096", "'none'"),
        PICK("'16k'", "'1g'", "'none'"), PICK("32", "9999", "'none'"));
}

static const char *a_config(void)
{
    const char *process =
        F("{'args':[%s],'cwd':'/"
          "','env':[%s],'noNewPrivileges':%s,'oomScoreAdj':%s,'capabilities':{'bounding':[%s],"
          "'effective':[%s],'ambient':[%s]},'rlimits':[{'type':'%s','soft':0,'hard':%s}]}",
          PICK("'a'", "'a'", "'/pause'"), some_of(a_variable, 5), PICK("true", "false"),
          PICK("null", "-1000", "-5", "500"), some_of(a_capability, 4), some_of(a_capability, 2),
          some_of(a_capability, 2), PICK("RLIMIT_NOFILE", "RLIMIT_FSIZE", "RLIMIT_CORE", "RLIMIT_STACK"),
          PICK("0", "100", "18446744073709551615"));
    const char *resources =
        F("{'memory':{'limit':%s,'swap':%s,'reservation':%s,'disableOOMKiller':%s},'pids':{'limit':%s},"
          "'cpu':{'quota':%s,'period':%s,'burst':%s},'unified':{%s}}",
          a_number(), a_number(), a_number(), PICK("true", "false"), a_number(), a_number(),
          PICK("null", "0", "1000", "33333", "1000000"), PICK("null", "5000"),
          PICK("", "'memory.max':'max'", "'memory.max':'4096'", "'cpu.max':'900000 1000'", "'cpu.max':'1000'",
               "'pids.max':'2'"));

    return F("{'ociVersion':'1.0.0','root':{'path':'r','readonly':%s},'process':%s,'mounts':[%s],'"
             "annotations':{%s},'linux':{'resources':%s,"
             "'namespaces':[{'type':'pid'},{'type':'ipc'},{'type':'uts'},{'type':'mount'}%s]}}",
             PICK("true", "false"), process, some_of(a_mount, 5),
             PICK("", "", "'io.runcage.limits.memory':'2m'", "'io.runcage.limits.cpus':'0.2'",
                  "'io.runcage.limits.scratch':'64k'", "'dev.gvisor.x':''"),
             resources, pick(20) ? ",{'type':'network'}" : "");
}

static void assert_within(struct maybe value, uint64_t limit)
{
    if (limit != NO_LIMIT)
        assert_in_range(value.value, 1, limit);
}

static void assert_rlimit_within(const struct process_config *process, int resource, uint64_t limit)
{
    FOR_EACH (rlimit, process->rlimits)
        if (rlimit->resource == resource && rlimit->hard <= limit)
            return;
    assert_true(limit == NO_LIMIT);
}

static void assert_option_within(const struct mount *mount, const char *option, uint64_t limit)
{
    const char *text = mount_data_find(&mount->options, option);
    uint64_t value = 0;

    assert_true(limit == NO_LIMIT ||
                (text && quantity_parse(text, UNIT_BYTES, &value) && value > 0 && value <= limit));
}

/* Worked out as the kernel would: the mount's own flags first, then the recursive ones. */
static void assert_bind_within(const struct mount *mount)
{
    const struct mount_options *options = &mount->options;
    const uint64_t wanted = MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV |
                            (text_starts_with(mount->source, "/srv/writable/") ? 0 : MOUNT_ATTR_RDONLY);
    const uint64_t top = (options->top.set & ~options->tree.clear) | options->tree.set;

    assert_int_equal((options->recursive ? options->tree.set : top) & wanted, wanted);
    assert_null(strstr(mount->source, "secret"));
    assert_null(strstr(mount->destination, "secrets"));
}

static void assert_resources_within(const struct resources *resources, const uint64_t *limits)
{
    assert_within(resources->memory.limit, limits[LIMIT_MEMORY]);
    assert_within(resources->memory.swap, limits[LIMIT_MEMORY]);
    assert_within(resources->pids, limits[LIMIT_PIDS]);
    assert_false(resources->memory.disable_oom_killer);
    assert_int_equal(resources->unified.count, 0);
    if (limits[LIMIT_CPUS] != NO_LIMIT) {
        assert_within(resources->cpu.quota,
                      limits[LIMIT_CPUS] *
                          (resources->cpu.period.value ? (uint64_t)resources->cpu.period.value : 100000) /
                          1000);
        assert_int_equal(resources->cpu.burst.value, 0);
    }
}

static void assert_plan_within(const struct plan *plan, const struct profile *profile)
{
    const struct process_config *process = &plan->process.config;
    const struct capabilities *held = &process->capabilities;

    assert_true(plan->sandbox.enforced && plan->sandbox.sealed && plan->sandbox.filtered &&
                plan->sandbox.layered);
    assert_true(process->no_new_privileges ||
                (profile->sudo && plan->sandbox.unique_ids && plan->sandbox.backend == BACKEND_NATIVE));
    assert_true(plan->sandbox.config.root.readonly || profile->root == ROOT_OVERLAY);
    assert_non_null(config_namespace(&plan->sandbox.config, NS_NETWORK));
    assert_int_equal(
        (held->bounding | held->effective | held->permitted | held->inheritable | held->ambient) &
            ~profile->capabilities,
        0);
    assert_null(strstr(strings_join(&arena, plan_environment(&arena, plan, "id"), " "), "secret"));
    assert_true(process->oom_score_adj.value >= 0);
    for (enum limit limit = 0; limit < LIMITS; limit++)
        assert_true(plan->sandbox.limits[limit] <= profile->limits[limit] ||
                    (limit == LIMIT_WALL_TIME && plan->sandbox.idle));
    assert_resources_within(&plan->sandbox.config.resources, profile->limits);
    assert_rlimit_within(process, RLIMIT_NOFILE, profile->limits[LIMIT_OPEN_FILES]);
    assert_rlimit_within(process, RLIMIT_FSIZE, profile->limits[LIMIT_SCRATCH]);
    FOR_EACH (mount, plan->sandbox.config.mounts) {
        assert_false(mount->options.propagation.flags & (MS_SHARED | MS_SLAVE));
        if (mount->options.bind) {
            assert_bind_within(mount);
            continue;
        }
        assert_option_within(mount, "size", profile->limits[LIMIT_SCRATCH]);
        assert_option_within(mount, "nr_inodes", profile->limits[LIMIT_SCRATCH_FILES]);
    }
}

struct trial {
    const struct profile *profile;
    struct config config;
    struct facts facts;
    struct verdict verdict;
};

static void for_random_bundles(void (*check)(const struct trial *trial))
{
    unsigned admitted = 0;

    for (int round = 0; round < ROUNDS; round++) {
        struct trial trial = {.profile = profile_from(a_profile(), "p")};

        assert_true(trial.profile &&
                    config_parse(&arena, "config.json", json_from(a_config()), &trial.config, &err));
        trial.facts = plain_facts(&trial.config);
        FOR_EACH (source, trial.facts.sources)
            if (pick(2))
                LIST_PUSH(&arena, source->findings.files,
                          (struct secret_finding){.path = ".env", .rule = MASK_POLICY_NAME});

        const char *before = config_text(&trial.config);
        const struct plan asked = plan_from_config(&trial.config);
        if (enforce(&arena, AT_CREATE, &asked, trial.profile, &trial.facts, &trial.verdict, &err)) {
            check(&trial);
            admitted++;
        }
        assert_string_equal(config_text(&trial.config), before);
        arena_free(&arena);
    }
    assert_in_range(admitted, ROUNDS / 2, ROUNDS - 1);
}

static void check_within_profile(const struct trial *trial)
{
    assert_plan_within(&trial->verdict.plan, trial->profile);
    FOR_EACH (decision, trial->verdict.decisions) {
        assert_non_null(profile_key_find(decision->key));
        assert_null(
            strstr(F("%s %s", decision->subject, decision->detail ? decision->detail : ""), "=secret"));
    }
}

static void check_second_pass(const struct trial *trial)
{
    const struct plan *first = &trial->verdict.plan;
    struct verdict again;

    assert_true(enforce(&arena, AT_CREATE, first, trial->profile, &trial->facts, &again, &err));
    FOR_EACH (decision, again.decisions)
        fail_msg("decided again: %s %s in %s", decision->action, decision->subject,
                 config_text(&trial->config));
    assert_string_equal(plan_text(&again.plan), plan_text(first));
    assert_memory_equal(again.plan.sandbox.limits, first->sandbox.limits, sizeof first->sandbox.limits);
    assert_string_equal(strings_join(&arena, again.plan.sandbox.scratch_places, " "),
                        strings_join(&arena, first->sandbox.scratch_places, " "));
    assert_int_equal(again.plan.process.dropped_env.count, first->process.dropped_env.count);
}

/* By way of the saved terms, as the real ones go. */
static void check_exec_and_update(const struct trial *trial)
{
    struct facts facts = trial->facts;
    struct plan launched = trial->verdict.plan;
    struct config other;
    struct saved_plan saved_plan;
    struct verdict later;

    if (launched.sandbox.unique_ids)
        LIST_PUSH(&arena, launched.sandbox.config.uid_mappings, (struct id_mapping){0, 1 << 30, 65536});
    launched.sandbox.config.gid_mappings = launched.sandbox.config.uid_mappings;
    assert_true(config_parse(&arena, "other", json_from(a_config()), &other, &err));
    assert_true(saved_plan_parse(&arena, "terms", saved_plan_encode(&arena, &launched, trial->profile),
                                 &saved_plan, &err));

    struct plan asked = saved_plan.plan;
    resources_merge(&asked.sandbox.config.resources, &other.resources);
    if (enforce(&arena, AT_UPDATE, &asked, &saved_plan.profile, &facts, &later, &err))
        assert_plan_within(&later.plan, trial->profile);
    else
        assert_says(err.message, "the update sets");

    /* What `create` was sent can always be sent again. */
    asked = saved_plan.plan;
    asked.sandbox.config.resources = trial->config.resources;
    assert_true(enforce(&arena, AT_UPDATE, &asked, &saved_plan.profile, &facts, &later, &err));
    assert_plan_within(&later.plan, trial->profile);

    asked = saved_plan.plan;
    asked.process.config = *other.process;
    facts.started = true;
    assert_int_equal(enforce(&arena, AT_EXEC, &asked, &saved_plan.profile, &facts, &later, &err),
                     !asked.sandbox.idle);
    if (!asked.sandbox.idle)
        assert_plan_within(&later.plan, trial->profile);
}

TEST(no_exec_or_update_widens_a_profile)
{
    for_random_bundles(check_exec_and_update);
}

TEST(enforce_never_yields_a_plan_above_its_profile)
{
    for_random_bundles(check_within_profile);
}

TEST(enforcing_a_plan_again_changes_nothing)
{
    for_random_bundles(check_second_pass);
}

SUITE(property, CASE(no_exec_or_update_widens_a_profile), CASE(enforce_never_yields_a_plan_above_its_profile),
      CASE(enforcing_a_plan_again_changes_nothing));
