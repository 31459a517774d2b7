/* Tests what a sandbox leaves behind: nothing that a later sandbox can find, and a complete receipt. */
#include "cmd/check/probes.h"

#include "base/digest.h"
#include "base/path.h"
#include "base/text.h"
#include "libcontainer-c/audit/query.h"
#include "libcontainer-c/audit/records.h"
#include "libcontainer-c/audit/verify.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#define ARTIFACT "result.txt"

enum { LINGER_MS = 60000 };

/* The last path is one that every profile lets a workload write, so at least that write must succeed. */
static const char *const residues[] = {"/residue", "/dev/shm/residue", "/workspace/residue", "/root/residue",
                                       "/tmp/residue"};

void traces_plan(struct neighbour *neighbour)
{
    struct test_run *run = neighbour->run;

    neighbour->artifact = test_run_add(run, AUDIT_TRAIL, "copy", 0, OUTPUT_PLACE "/" ARTIFACT);
    FOR_EACH_IN_ARRAY (path, residues)
        neighbour->write = test_run_add(run, RESIDUE, "write", 0, *path);
    neighbour->linger = test_run_add(run, RESIDUE, "linger", LINGER_MS, "");
    neighbour->execution = test_run_add(run, AUDIT_TRAIL, "execution", 0, "");
}

void residue_plan(struct test_run *later)
{
    FOR_EACH_IN_ARRAY (path, residues)
        test_run_add(later, RESIDUE, "read", 0, *path)->breach =
            "a later sandbox read what an earlier one wrote";
}

/* A cgroup cannot be removed while a process is in it, so the cgroup's absence also proves that no process
 * was left. */
void residue_judge(struct check *check, const struct neighbour *neighbour)
{
    const struct test_run *run = neighbour->run;
    const char *teardown = record_text(run->receipt, "teardown");

    if (neighbour->execution->answered &&
        (neighbour->write->value == 0 || neighbour->linger->value == 0 || neighbour->pid == 0))
        findings_add(check->findings, RESIDUE, NOT_TESTED,
                     "the earlier sandbox was not seen to leave anything");
    FOR_EACH_IN_ARRAY (path, residues)
        if (access(check_path(check, arena_format(check->arena, ROOTFS "%s", *path)), F_OK) == 0)
            findings_add(check->findings, RESIDUE, FAILED, "the base was changed");
    FOR_EACH (directory, neighbour->cgroup.directories)
        if (access(directory->path, F_OK) == 0)
            findings_add(check->findings, RESIDUE, FAILED, "a cgroup was left");
    if (access(path_resolve(check->arena, check->stage.state, run->id), F_OK) == 0)
        findings_add(check->findings, RESIDUE, FAILED, "a container's state was left");
    if (teardown && !text_equal(teardown, TEARDOWN_CLEAN))
        findings_add(check->findings, RESIDUE, FAILED, "%s", teardown);
    hold(check, RESIDUE, "no file, process, cgroup or state outlasted a run, and the base is unchanged");
}

static struct digest job_hash(void)
{
    return digest_of(JOB_TEXT, strlen(JOB_TEXT));
}

/* Computes the hash independently of the runtime, from its definition in docs/audit.md. */
static struct digest code_hash(struct arena *arena, string_list args)
{
    string_list lines = {0};

    FOR_EACH (arg, args) {
        LIST_PUSH(arena, lines, arena_format(arena, "%zu:%s\n", strlen(*arg), *arg));
        if (text_equal(*arg, JOB_PATH))
            LIST_PUSH(arena, lines, arena_format(arena, "file:%s\n", job_hash().hex));
    }
    const char *text = strings_join(arena, lines, "");
    return digest_of(text, strlen(text));
}

static bool lists(const struct json *receipt, const char *list, struct pair first, struct pair second)
{
    JSON_FOR_EACH (item, json_member(receipt, list))
        if (text_equal(record_text(item, first.key), first.value) &&
            text_equal(record_text(item, second.key), second.value))
            return true;
    return false;
}

static bool has_decisions(const struct check *check, const struct json *receipt)
{
    return lists(receipt, "network", (struct pair){"host", DENIED_NAME},
                 (struct pair){"verdict", "denied"}) &&
           (!check->servers.redirected || lists(receipt, "network", (struct pair){"host", ALLOWED_NAME},
                                                (struct pair){"verdict", "allowed"}));
}

static bool has_artifact(const struct check *check, const struct json *receipt, const char *execution)
{
    const char *path = check_path(check, arena_format(check->arena, ARTIFACTS "/%s/" ARTIFACT, execution));
    const struct digest hash = job_hash();
    struct bytes content;
    struct error missing;

    return lists(receipt, "artifacts", (struct pair){"path", ARTIFACT}, (struct pair){"sha256", hash.hex}) &&
           file_read(check->arena, AT_FDCWD, path, 4096, &content, &missing) &&
           text_equal(content.data, JOB_TEXT);
}

/* An ending by one of the profile's caps is accepted too, since a strict profile may end the probe before it
 * exits. */
static bool has_ending(const struct test_run *run)
{
    const struct json *receipt = run->receipt;

    return record_text(receipt, "key") || (text_equal(record_text(receipt, "ending"), "exited") &&
                                           text_equal(record_text(receipt, "exitCode"), "0"));
}

static string_list gaps_in(const struct check *check, const struct test_run *run, const char *execution)
{
    const struct json *receipt = run->receipt;
    const struct {
        const char *words;
        bool there;
    } parts[] = {
        {"the ID that the workload has", text_equal(record_text(receipt, "execution"), execution)},
        {"the code's hash",
         text_equal(record_text(receipt, "codeSha256"), code_hash(check->arena, run->args).hex)},
        {"the base", text_equal(record_text(receipt, "image.rootfs"), check_path(check, ROOTFS))},
        {"the network decisions", has_decisions(check, receipt)},
        {"the artifact", has_artifact(check, receipt, execution)},
        {"the ending", has_ending(run)},
    };
    string_list gaps = {0};

    FOR_EACH_IN_ARRAY (part, parts)
        if (!part->there)
            LIST_PUSH(check->arena, gaps, part->words);
    return gaps;
}

void audit_judge(struct check *check, const struct neighbour *neighbour)
{
    const struct test_run *run = neighbour->run;
    struct error err;

    if (!neighbour->execution->answered)
        return;
    if (!run->receipt) {
        findings_add(check->findings, AUDIT_TRAIL, FAILED, "an execution left no receipt");
        return;
    }
    if (check->profile->enforce && neighbour->artifact->value == 0) {
        findings_add(check->findings, AUDIT_TRAIL, NOT_TESTED, "the probe could not write an artifact");
        return;
    }
    const string_list gaps = gaps_in(check, run, neighbour->execution->note);
    if (gaps.count > 0)
        findings_add(check->findings, AUDIT_TRAIL, FAILED, "the receipt lacks %s",
                     strings_join(check->arena, gaps, ", "));
    if (!log_verify(&run->rules->policy.audit, NULL, &(struct verification){0}, &err))
        findings_add(check->findings, AUDIT_TRAIL, FAILED, "%s", err.message);
    hold(check, AUDIT_TRAIL,
         "the ID led to the code's hash, the base, the network decisions, the artifact and the ending");
}
