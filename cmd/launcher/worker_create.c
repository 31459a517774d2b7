/* Creates a lasting sandbox for a tenant, under the profile of the tenant's key. */
#include "cmd/launcher/worker.h"

#include "base/text.h"
#include "cmd/launcher/quota.h"
#include "cmd/launcher/warden.h"
#include "spec/narrowing.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

/* Every listing reads the settings of every sandbox. */
enum { MAX_SETTINGS_BYTES = 65536 };

static bool fail_as(struct worker *worker, enum api_answer_kind kind)
{
    worker->message.answer.kind = kind;
    return false;
}

/* The hash of the idempotency key, followed by that of the whole request. */
static const char *fingerprint(struct arena *arena, const struct sandbox_request *asked)
{
    const struct bytes whole = schema_format(arena, &sandbox_request_schema, asked);

    return arena_format(arena, "%s%s", digest_of(asked->idempotency_key, strlen(asked->idempotency_key)).hex,
                        digest_of(whole.data, whole.length).hex);
}

/* Whatever gives a right is taken from the key and the profile, and never from the request. */
static bool choose_settings(struct worker *worker, const struct sandbox_request *asked,
                            const struct profile *profile, struct session_settings *settings)
{
    const struct base *base = &worker->request->pool->base;

    *settings = asked->settings;
    settings->name = NULL;
    settings->tenant = worker->message.caller.key.tenant;
    settings->public_ports = asked->private_ports ? (string_list){0} : profile->published_ports;
    settings->fingerprint = asked->idempotency_key ? fingerprint(worker->arena, asked) : NULL;
    if (!settings->template || !text_equal(base->name, DEFAULT_BASE))
        settings->template = base->name;
    if (schema_format(worker->arena, &session_settings_schema, settings).length <= MAX_SETTINGS_BYTES)
        return true;
    fail(&worker->message.answer.error, "metadata and network may take %d bytes together",
         MAX_SETTINGS_BYTES);
    return fail_as(worker, ANSWER_MALFORMED);
}

static bool choose_variables(struct worker *worker, pair_list asked, string_list *env)
{
    struct error *err = &worker->message.answer.error;
    struct task task = {0};

    FOR_EACH (variable, asked) {
        if (!task_add_variable(worker->arena, &task, *variable, err)) {
            fail_within(err, "envVars.%.80s", variable->key);
            return fail_as(worker, ANSWER_MALFORMED);
        }
    }
    *env = task.env;
    return true;
}

static bool choose_base(struct worker *worker, const struct sandbox_request *asked,
                        const struct profile *profile, struct once_options *once)
{
    const struct base *base = &worker->request->pool->base;
    OWNED_IMAGE_STORE store = NO_IMAGE_STORE;
    struct image image;

    if (!asked->image) {
        once->rootfs = base->rootfs;
        once->image = base->image;
        return true;
    }
    if (!image_store_open(worker->arena, runtime_images(worker->arena), &store,
                          &worker->message.answer.error) ||
        !worker_find_image(worker, profile, &store, asked->image, false, &image))
        return false;
    once->image = image.name;
    once->image_tenant = image.tenant;
    return true;
}

static bool compose(struct worker *worker, const struct sandbox_request *asked, struct admission *rules,
                    struct lasting_options *options)
{
    struct error *err = &worker->message.answer.error;
    bool refused = false;

    if (!rules_for_profile(worker->arena, worker->launcher, worker->message.caller.key.profile, rules, err))
        return false;
    if (!profile_narrow_network(admission_edit_profile(rules), asked->allow_out, asked->deny_out, &refused,
                                err))
        return fail_as(worker, refused ? ANSWER_REFUSED : ANSWER_MALFORMED);
    *options = (struct lasting_options){.once = {.lasting = true, .no_sudo = asked->no_sudo},
                                        .chosen = rules,
                                        .allow_out = asked->allow_out,
                                        .deny_out = asked->deny_out};
    return choose_variables(worker, asked->env, &options->once.env) &&
           choose_settings(worker, asked, rules->profile, &options->settings) &&
           choose_base(worker, asked, rules->profile, &options->once);
}

/* What a tenant has at present. */
struct census {
    bool is_complete;
    size_t count;
    char earlier[SESSION_ID_LENGTH + 1]; /* the sandbox with the request's idempotency key; empty for none */
    struct error error;
};

static _Noreturn void take_census_and_exit(struct worker *worker, const char *fingerprint,
                                           struct census *census)
{
    session_record_list own;

    census->is_complete = worker_list_own(worker, &own);
    census->error = worker->message.answer.error;
    census->count = own.count;
    FOR_EACH (record, own)
        if (fingerprint && record->settings.fingerprint &&
            strncmp(record->settings.fingerprint, fingerprint, strlen(fingerprint) / 2) == 0)
            text_format(census->earlier, sizeof census->earlier, "%s", record->id);
    _exit(0);
}

/* A child reads the records, or else the new warden would start with every tenant's metadata in its memory.
 */
static bool take_census(struct worker *worker, const char *fingerprint, struct census *census)
{
    struct error *err = &worker->message.answer.error;
    struct census *shared =
        mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    const pid_t pid = shared == MAP_FAILED ? -1 : fork();
    int status = -1;

    if (pid == 0)
        take_census_and_exit(worker, fingerprint, shared);
    if (pid < 0)
        return fail_errno(err, "count the tenant's sandboxes");
    (void)TEMP_FAILURE_RETRY(waitpid(pid, &status, 0));
    *census = *shared;
    (void)munmap(shared, sizeof *shared);
    return (status == 0 && census->is_complete) ||
           fail(err, "count the tenant's sandboxes: %s",
                status == 0 ? census->error.message : "the process died");
}

/* A sandbox that another worker has just made counts twice, as reserved and as alive. So close to the limit,
 * the count is repeated once the others have finished. */
static bool count_own(struct worker *worker, const struct quota *quota, const struct lasting_options *options,
                      struct census *census)
{
    const char *fingerprint = options->settings.fingerprint;
    struct error *err = &worker->message.answer.error;
    uint64_t reserved = 0;

    if (!quota_begin(quota, &reserved, err) || !take_census(worker, fingerprint, census))
        return false;
    return reserved == 0 || census->count + reserved < options->chosen->profile->max_sandboxes ||
           (quota_await_others(quota, err) && take_census(worker, fingerprint, census));
}

static bool replay(struct worker *worker, const char *earlier, const char *fingerprint,
                   struct session_record *record)
{
    struct error *err = &worker->message.answer.error;

    if (!lasting_read(worker->arena, &worker->launcher->settings.runtime, earlier, record, err))
        return fail_as(worker, err->code == ENOENT ? ANSWER_NO_SANDBOX : ANSWER_FAILED);
    if (text_equal(record->settings.fingerprint, fingerprint))
        return true;
    fail(err, "this Idempotency-Key has been used for another request");
    return fail_as(worker, ANSWER_MALFORMED);
}

static bool create_within_quota(struct worker *worker, const char *idempotency_key,
                                const struct lasting_options *options, struct session_record *record)
{
    const struct profile *profile = options->chosen->profile;
    struct runtime runtime = worker->launcher->settings.runtime;
    struct error *err = &worker->message.answer.error;
    OWNED_QUOTA quota = {.file = -1};
    struct census own;
    bool refused = false;

    if (!quota_open(&quota, worker->message.caller.tenant, err) ||
        (idempotency_key && !quota_lock_name(&quota, idempotency_key, err)) ||
        !count_own(worker, &quota, options, &own))
        return false;
    if (*own.earlier)
        return replay(worker, own.earlier, options->settings.fingerprint, record);
    if (own.count >= profile->max_sandboxes) {
        fail(err,
             "refused by profile \"%s\": the tenant has %zu sandboxes, and may have %" PRIu64
             " at once (kill one, or raise limits.sandboxes)",
             profile->name, own.count, profile->max_sandboxes);
        return fail_as(worker, ANSWER_OVER_LIMIT);
    }
    runtime.systemd_cgroup = options->chosen->systemd_cgroup;
    return (quota_reserve(&quota, err) &&
            lasting_create(worker->arena, &runtime, options, record, &refused, err)) ||
           fail_as(worker, refused ? ANSWER_REFUSED : ANSWER_FAILED);
}

/* systemd kills all that is left in a unit when it restarts, so the sandbox gets a scope of its own. */
bool worker_start_composed(struct worker *worker, const char *idempotency_key, struct admission *rules,
                           const struct lasting_options *options, struct session_record *record)
{
    rules->systemd_cgroup |= worker->launcher->is_systemd_unit;
    return create_within_quota(worker, idempotency_key, options, record);
}

bool worker_start_sandbox(struct worker *worker, const struct sandbox_request *asked,
                          struct session_record *record)
{
    struct lasting_options options;
    struct admission rules;

    return compose(worker, asked, &rules, &options) &&
           worker_start_composed(worker, asked->idempotency_key, &rules, &options, record);
}

/* The tokens are derived last, so that the warden does not start with a copy of them or of the key's secret.
 */
int worker_create(struct worker *worker)
{
    struct sandbox_request asked;
    struct session_record record;

    return worker_read(worker, &sandbox_request_schema, &asked) &&
                   worker_start_sandbox(worker, &asked, &record) && worker_give_tokens(worker, record.id)
               ? worker_write(worker, &session_record_schema, &record)
               : -1;
}
