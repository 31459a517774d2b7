/* The lifecycle's own logic, on a state store in a temporary directory. No namespace or cgroup is made. */
#include "tests/unit/unit.h"

#include "base/file.h"
#include "libcontainer-c/sandbox/sandbox.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static struct runtime runtime;
static struct sandbox sandbox;
static struct process init;
static struct record *const record = &sandbox.container.record;
static string_list taken; /* the steps that were, in order */

/* An init as admission leaves it, whose state directory has just been claimed. */
static int admit(void **state)
{
    static const struct io_options io;
    static const struct once_options once;
    static const struct create_options options = {.once = &once};
    static struct config config;
    static struct plan plan;

    (void)state;
    taken = (string_list){0};
    runtime.root = mkdtemp(arena_strdup(&arena, "/tmp/runcage-unit-XXXXXX"));
    assert_non_null(runtime.root);
    sandbox_begin(&sandbox, &init, &arena, &runtime, "c");
    sandbox.options = &options;
    assert_true(config_parse(
        &arena, "config",
        json_from(
            "{'ociVersion': '1.2.0', 'root': {'path': '/r'}, 'process': {'args': ['true'], 'cwd': '/'}}"),
        &config, &err));
    plan = plan_from_config(&config);
    init.is_init = true;
    init.io = &io;
    init.provenance = &record->provenance;
    init.warden.cgroup = &record->allocation.cgroup;
    process_adopt_plan(&init, &plan);
    *record = (struct record){
        .version = STORE_VERSION,
        .bundle = "/b",
        .created = "2024-02-29T00:00:00Z",
        .provenance = {.log = {.path = arena_format(&arena, "%s/audit.jsonl", runtime.root),
                               .max_bytes = NO_LIMIT},
                       .container = "c",
                       .profile = "p",
                       .policy_sha256 = "0",
                       .rootfs = "/r"},
    };
    assert_true(provenance_begin(&arena, &config, &record->provenance, &err));
    assert_true(process_identify(getpid(), &record->warden, &err));
    assert_true(store_claim(&sandbox.container, &err));
    return 0;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    return remove(path);
}

static int clean_up(void **state)
{
    process_close(&init);
    return nftw(runtime.root, remove_entry, 8, FTW_DEPTH | FTW_PHYS) | free_arena(state);
}

static const char *audit_log(void)
{
    struct bytes text;

    return file_read(&arena, AT_FDCWD, record->provenance.log.path, 1 << 20, &text, &err) ? text.data : "";
}

static bool state_directory_exists(void)
{
    return access(arena_format(&arena, "%s/c", runtime.root), F_OK) == 0;
}

/* A child that only sleeps stands in for the workload. */
static bool spawn(struct process *process, struct error *problem)
{
    const pid_t parent = getpid();

    LIST_PUSH(&arena, taken, "spawn");
    process->child.pid = fork();
    if (process->child.pid == 0) {
        while (prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0) == 0 && getppid() == parent)
            pause();
        _exit(1);
    }
    return process->child.pid > 0 && process_identify(process->child.pid, &record->init, problem) &&
           store_save(&sandbox.container, problem);
}

static bool succeed(struct process *process, struct error *problem)
{
    (void)process, (void)problem;
    LIST_PUSH(&arena, taken, "succeed");
    return true;
}

static bool go_wrong(struct process *process, struct error *problem)
{
    (void)process;
    LIST_PUSH(&arena, taken, "go_wrong");
    error_set(problem, "an argument, hunter2, was wrong");
    return false;
}

static bool go_wrong_in_own_words(struct process *process, struct error *problem)
{
    process->failure = "its own words";
    return go_wrong(process, problem);
}

#define STEPS(...) ((const struct lifecycle_step[]){__VA_ARGS__, {0}})

TEST(steps_are_taken_in_order_up_to_the_first_that_fails)
{
    assert_true(process_take_steps(&init, STEPS({succeed, "first"}, {succeed, "second"}), &err));
    assert_null(init.failure);
    assert_false(
        process_take_steps(&init, STEPS({succeed, "third"}, {go_wrong, "fourth"}, {spawn, "fifth"}), &err));
    assert_string_equal(strings_join(&arena, taken, " "), "succeed succeed succeed go_wrong");
    assert_string_equal(init.failure, "fourth");
}

TEST(a_step_may_name_its_failure_better_than_the_table)
{
    assert_false(process_take_steps(&init, STEPS({go_wrong_in_own_words, "the table's words"}), &err));
    assert_string_equal(init.failure, "its own words");
}

TEST(an_abandoned_launch_leaves_a_receipt_and_nothing_else)
{
    assert_false(process_take_steps(&init, STEPS({spawn, "no process"}, {go_wrong, "no mounts"}), &err));
    assert_true(state_directory_exists() && process_is_alive(record->init));
    process_abandon(&init);
    assert_false(state_directory_exists());
    assert_true(waitpid(init.child.pid, NULL, WNOHANG) < 0 && errno == ECHILD);
    assert_int_equal(init.outcome->ending, ENDING_FAILED);
    assert_string_equal(audit_log(), sandbox.receipt.data);
    assert_says(audit_log(), "\"reason\":\"no mounts\"");
    assert_null(strstr(audit_log(), "hunter2"));
}

TEST(an_abandoned_launch_that_was_refused_gets_no_receipt)
{
    sandbox.refused = true;
    process_abandon(&init);
    assert_false(state_directory_exists());
    assert_string_equal(audit_log(), "");
}

TEST(a_launch_whose_id_is_taken_does_not_touch_the_other_container)
{
    struct sandbox second;
    OWNED_PROCESS second_init;

    sandbox_begin(&second, &second_init, &arena, &runtime, "c");
    assert_false(store_claim(&second.container, &err));
    process_abandon(&second_init);
    assert_true(state_directory_exists());
    assert_string_equal(audit_log(), "");
}

TEST(the_status_follows_the_phase_while_the_warden_lives)
{
    static const enum status expected[] = {
        [PHASE_CREATING] = STATUS_CREATING,
        [PHASE_CREATED] = STATUS_CREATED,
        [PHASE_STARTED] = STATUS_RUNNING,
        [PHASE_ENDED] = STATUS_STOPPED,
    };

    for (record->phase = 0; record->phase < COUNT_OF(expected); record->phase++)
        assert_int_equal(container_status(&sandbox.container), expected[record->phase]);
}

TEST(only_a_plain_container_that_has_started_runs_on_without_its_warden)
{
    int status = 0;

    assert_true(spawn(&init, &err));
    record->warden.start_time++; /* as if another process had its pid by now */
    record->phase = PHASE_CREATED;
    assert_int_equal(container_status(&sandbox.container), STATUS_STOPPED);
    record->phase = PHASE_STARTED;
    assert_int_equal(container_status(&sandbox.container), STATUS_RUNNING);
    assert_true(process_is_alive(record->init));

    record->provenance.enforced = true;
    assert_int_equal(container_status(&sandbox.container), STATUS_STOPPED);
    assert_int_equal(waitpid(init.child.pid, &status, 0), init.child.pid);
    assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
}

static int status_after_failure(int code, const char *message)
{
    struct run_result result = {.arena = &arena};

    error_set(&err, "%s", message);
    err.code = code;
    run_result_fill(&init, &err, &result);
    return result.exit_status;
}

TEST(statuses_126_and_127_come_from_the_code_and_not_from_the_words)
{
    assert_int_equal(
        status_after_failure(ERROR_PROGRAM_NOT_FOUND, "exec: \"permission denied\": no such file"), 127);
    assert_int_equal(status_after_failure(ERROR_PROGRAM_NOT_EXECUTABLE, "any words"), 126);
    assert_int_equal(status_after_failure(ENOENT, "open exec: \"x\": no such file or directory"), 1);
    assert_int_equal(status_after_failure(EACCES, "open exec: \"x\": permission denied"), 1);
}

#define WITH_STORE(name) cmocka_unit_test_setup_teardown(name, admit, clean_up)

SUITE(lifecycle, WITH_STORE(steps_are_taken_in_order_up_to_the_first_that_fails),
      WITH_STORE(a_step_may_name_its_failure_better_than_the_table),
      WITH_STORE(an_abandoned_launch_leaves_a_receipt_and_nothing_else),
      WITH_STORE(an_abandoned_launch_that_was_refused_gets_no_receipt),
      WITH_STORE(a_launch_whose_id_is_taken_does_not_touch_the_other_container),
      WITH_STORE(the_status_follows_the_phase_while_the_warden_lives),
      WITH_STORE(only_a_plain_container_that_has_started_runs_on_without_its_warden),
      WITH_STORE(statuses_126_and_127_come_from_the_code_and_not_from_the_words));
