#include "tests/unit/unit.h"

#include "spec/secret_text.h"

#include <sys/stat.h>

static struct config config;
static struct facts facts;
static struct verdict verdict;

static void given(const char *process, const char *top, const char *linux_members)
{
    const char *text = arena_format(
        &arena,
        "{'ociVersion': '1.3.0', 'root': {'path': 'r'}, 'process': {'args': ['a'], 'cwd': '/' %s} %s, "
        "'linux': {'namespaces': "
        "[{'type': 'pid'}, {'type': 'ipc'}, {'type': 'uts'}, {'type': 'mount'}, {'type': 'network'}] %s}}",
        process, top, linux_members);

    assert_true(config_parse(&arena, "config.json", json_from(text), &config, &err));
    facts = plain_facts(&config);
}

static void given_bind(const char *source)
{
    given("",
          arena_format(&arena, ", 'mounts': [{'destination': '/d', 'source': '%s', 'options': ['rbind']}]",
                       source),
          "");
}

static bool admitted_by(const char *profile)
{
    const struct plan plan = plan_from_config(&config);

    return enforce(&arena, AT_CREATE, &plan, profile_from("{}", profile), &facts, &verdict, &err);
}

static const char *enforced(void)
{
    if (!admitted_by("default"))
        fail_msg("%s", err.message);
    return plan_text(&verdict.plan);
}

TEST(trusted_changes_nothing)
{
    given(", 'env': ['A=1'], 'capabilities': {'bounding': ['CAP_SYS_ADMIN']}",
          ", 'mounts': [{'destination': '/d', 'source': '/', 'type': 'bind'}]", "");
    assert_true(admitted_by("trusted"));
    assert_string_equal(plan_text(&verdict.plan), config_text(&config));
    assert_true(verdict.decisions.count == 0 && !verdict.plan.sandbox.sealed &&
                !verdict.plan.sandbox.layered && !verdict.plan.sandbox.filtered);
}

TEST(evident_credentials_are_told_from_ordinary_values)
{
    static const char *const credentials[] = {
        "postgres://user:made-up@db/x",    "a=1 http://u:p@h",
        "-----BEGIN RSA PRIVATE KEY-----", "AKIA0000000000000000",
        "key:sk-0000000000000000000000",   "eyJhbGciOiJub25lIn0.eyJtYWRlIjoidXAifQ.",
        "Bearer 00000000000000000000",
    };
    static const char *const ordinary[] = {
        "",
        "/usr/bin:/bin",
        "https://example.com:8080/a@b",
        "ssh://git@example.com/x",
        "task-0000000000000000000000000",
        "sk-learn",
        "ASIA",
    };

    FOR_EACH_IN_ARRAY (value, credentials)
        assert_true(looks_like_credential(*value));
    FOR_EACH_IN_ARRAY (value, ordinary)
        assert_false(looks_like_credential(*value));
}

TEST(unified_keys_can_only_tighten)
{
    given("", "",
          ", 'resources': {'unified': {'memory.max': 'max', 'pids.max': '5', 'cpu.max': '20000 100000', "
          "'memory.swap.max': '1', 'memory.oom.group': '0',"
          " 'cgroup.procs': '1', 'cpu.weight': '50'}}");
    assert_says(enforced(), "\"unified\":{\"cpu.weight\":\"50\"}");
    assert_says(enforced(), "\"pids\":{\"limit\":5}");
    assert_says(enforced(), "\"quota\":20000");
    assert_says(enforced(), "\"limit\":536870912");
}

TEST(an_oom_score_below_the_callers_is_dropped)
{
    given(", 'oomScoreAdj': -500", "", "");
    assert_null(strstr(enforced(), "oomScoreAdj"));
    facts.oom_score_adj = -998;
    assert_says(enforced(), "\"oomScoreAdj\":-500");
    given("", "", "");
    facts.oom_score_adj = -1000;
    assert_says(enforced(), "\"oomScoreAdj\":0");
}

TEST(no_rlimit_is_above_the_callers)
{
    given(", 'rlimits': [{'type': 'RLIMIT_NPROC', 'hard': 900, 'soft': 900}]", "", "");
    facts.hard_limits[RLIMIT_NPROC] = 70;
    facts.hard_limits[RLIMIT_NOFILE] = 500;
    assert_says(enforced(), "\"RLIMIT_NPROC\",\"hard\":70,\"soft\":70");
    assert_says(enforced(), "\"RLIMIT_NOFILE\",\"hard\":500,\"soft\":500");
}

TEST(other_runtimes_annotations_and_miscased_fields_never_pass)
{
    given("",
          ", 'annotations': {'dev.gvisor.flag.x': '1', 'org.systemd.property.X': '1', 'a': 'b'}, 'Mounts': "
          "[{'destination': '/x'}]",
          "");
    assert_says(enforced(), "\"annotations\":{\"a\":\"b\"}");
    assert_null(strstr(enforced(), "/x"));
}

TEST(what_engines_allow_unasked_is_dropped_from_the_device_rules)
{
    given("", "",
          ", 'resources': {'devices': [{'allow': true, 'type': 'c', 'access': 'm'}, {'allow': true, 'type': "
          "'c', 'major': 136},"
          " {'allow': true, 'type': 'c', 'major': 10, 'minor': 200}]}");
    assert_says(enforced(), "\"devices\":[{\"allow\":false,\"access\":\"rwm\"}]");
    given("", "", ", 'resources': {'devices': [{'allow': true, 'type': 'c', 'major': 1}]}");
    assert_false(admitted_by("default"));
}

TEST(sources_are_judged_by_their_paths)
{
    static const char *const passing[] = {
        "/srv/data",
        "/home/alice/project",
        "/etc/hosts",
        "/etc/ssl/certs",
        "/run/netns-like",
        "/var/lib/dockerfiles",
        "/var/lib/docker/containers/1/resolv.conf",
        "/run/containers/storage/overlay-containers/1/userdata/.containerenv",
        "/var/lib/kubelet/pods/1/volumes/kubernetes.io~configmap/c",
        "/run/containerd/io.containerd.grpc.v1.cri/sandboxes/1/shm",
    };
    static const char *const refused[] = {
        "/",
        "/run",
        "/var",
        "/var/run",
        "/home",
        "/root",
        "/etc",
        "/proc/1/root",
        "/var/lib/kubelet/pods",
        "/var/lib/kubelet/pki",
        "/var/lib/kubelet/pods/1/volumes",
        "/var/lib/docker/containers/1",
        "/home/alice/.aws/config",
        "/run/runcage/c",
        "/etc/kubernetes/volumes/x/_data",
    };

    FOR_EACH_IN_ARRAY (source, passing) {
        given_bind(*source);
        assert_says(enforced(), *source);
    }
    FOR_EACH_IN_ARRAY (source, refused) {
        given_bind(*source);
        assert_false(admitted_by("default"));
        assert_string_equal(verdict.refusal.key, "mounts.allow");
    }
}

TEST(a_volume_is_writable_charged_and_masked_by_whose_it_is)
{
    static const struct {
        const char *profile;
        enum source_origin origin;
        enum charge charge;
        bool masked;
    } cases[] = {
        {"default", ORIGIN_OWN_VOLUME, CHARGE_ALL, false},
        {"agent", ORIGIN_OWN_VOLUME, CHARGE_ALL, false},
        {"default", ORIGIN_NAMED_VOLUME, CHARGE_NOTHING, true},
        {"agent", ORIGIN_NAMED_VOLUME, CHARGE_GROWTH, true},
        {"default", ORIGIN_CLAIM, CHARGE_NOTHING, true},
        {"agent", ORIGIN_CLAIM, CHARGE_GROWTH, true},
        {"agent", ORIGIN_IMAGE, CHARGE_NOTHING, false},
        {"agent", ORIGIN_POD_FILE, CHARGE_NOTHING, true},
        {"agent", ORIGIN_HOST, CHARGE_NOTHING, true},
    };

    FOR_EACH_IN_ARRAY (expected, cases) {
        given_bind("/srv/volume");
        facts.sources.items[0].origin = expected->origin;
        assert_true(admitted_by(expected->profile));

        const struct mount *mount = config_mount_at(&verdict.plan.sandbox.config, "/d");
        assert_int_equal(mount->charge, expected->charge);
        assert_int_equal(mount_is_read_only(&mount->options), expected->charge == CHARGE_NOTHING);
        assert_int_equal(mount->masks_apply, expected->masked);
    }
}

TEST(a_volume_that_is_mounted_in_several_ways_is_charged_once)
{
    given("",
          ", 'mounts': [{'destination': '/part', 'source': '/subpath', 'options': ['bind']}, "
          "{'destination': '/a', 'source': '/volume', 'options': ['bind']}, "
          "{'destination': '/b', 'source': '/volume', 'options': ['bind']}]",
          "");
    FOR_EACH (source, facts.sources)
        source->origin = ORIGIN_OWN_VOLUME;
    LIST_PUSH(&arena, facts.sources.items[0].self.names, "/volume/part");
    assert_true(admitted_by("default"));
    assert_int_equal(config_mount_at(&verdict.plan.sandbox.config, "/part")->charge, CHARGE_NOTHING);
    assert_int_equal(config_mount_at(&verdict.plan.sandbox.config, "/a")->charge, CHARGE_NOTHING);
    assert_int_equal(config_mount_at(&verdict.plan.sandbox.config, "/b")->charge, CHARGE_ALL);
}

TEST(a_file_with_a_masked_name_is_removed)
{
    given_bind("/home/alice/.netrc");
    facts.sources.items[0].self.type = S_IFREG;
    assert_null(strstr(enforced(), ".netrc"));
}

TEST(a_refusal_names_the_profile_the_cause_and_the_key)
{
    given_bind("/etc/shadow");
    assert_false(admitted_by("default"));
    assert_string_equal(err.message, "refused by profile \"default\": mount /etc/shadow is the credential "
                                     "store /etc/shadow (to allow it: mounts.allow)");
}

SUITE(enforce, CASE(trusted_changes_nothing), CASE(evident_credentials_are_told_from_ordinary_values),
      CASE(unified_keys_can_only_tighten), CASE(an_oom_score_below_the_callers_is_dropped),
      CASE(no_rlimit_is_above_the_callers), CASE(other_runtimes_annotations_and_miscased_fields_never_pass),
      CASE(what_engines_allow_unasked_is_dropped_from_the_device_rules),
      CASE(sources_are_judged_by_their_paths), CASE(a_volume_is_writable_charged_and_masked_by_whose_it_is),
      CASE(a_volume_that_is_mounted_in_several_ways_is_charged_once),
      CASE(a_file_with_a_masked_name_is_removed), CASE(a_refusal_names_the_profile_the_cause_and_the_key));
