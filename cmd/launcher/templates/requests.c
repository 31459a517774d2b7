/* Answers the requests about templates, builds and uploads. */
#include "cmd/launcher/templates/templates.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/log.h"
#include "base/text.h"
#include "base/unix_message.h"
#include "cmd/launcher/warden.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"

enum { MAX_WORD_LENGTH = 200, UPLOAD_SECONDS = 3600 };

static bool fail_as(const struct template_work *work, enum api_answer_kind kind)
{
    work->worker->message.answer.kind = kind;
    return false;
}

static bool fail_to_find(const struct template_work *work)
{
    return fail_as(work, work->err->code == ENOENT ? ANSWER_NO_TEMPLATE : ANSWER_FAILED);
}

/* A service that is asked to stop waits for its children, and a build may take hours. */
int template_work_detach(struct template_work *work, int kept)
{
    const int open[] = {kept, work->store.locks, log_descriptor()};
    const pid_t child = fork();
    int status = -1;

    if (child < 0)
        return fail_fd_errno(work->err, "fork");
    if (child == 0) {
        const pid_t grandchild = fd_close_all_but(open, COUNT_OF(open), work->err) ? fork() : -1;

        if (grandchild == 0)
            return 0;
        _exit(grandchild < 0);
    }
    (void)TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
    return status == 0 ? 1 : fail_fd(work->err, "no process could be started for it");
}

static bool find(struct template_work *work, struct template_answer *result)
{
    const char *name = work->asked.name ? work->asked.name : "";
    struct image image;

    (void)result;
    return worker_find_stored_image(work->worker, &work->store, name, &image) || fail_to_find(work);
}

/* A template's bare name stands for all its tags. */
static bool remove_template(struct template_work *work, struct template_answer *result)
{
    const char *given = work->asked.name ? work->asked.name : "";
    const char *name = template_stored_name(work->arena, given);
    const char *tagged = arena_format(work->arena, "%s:", given);
    image_list images;

    if (!images_list(work->arena, &work->store, work->tenant, &images, work->err))
        return false;
    FOR_EACH (image, images) {
        if (!text_equal(image->name, given) && !text_equal(image->name, name) &&
            !(image->kind == IMAGE_BUILT && text_starts_with(image->name, tagged)))
            continue;
        if (!image_remove(&work->store, work->tenant, image->name, work->err) && work->err->code != ENOENT)
            return false;
        result->present = true;
    }
    if (!cache_prune(work, NULL, work->err))
        return false;
    return result->present || fail(work->err, "template \"%.80s\" was not found", given) ||
           fail_as(work, ANSWER_NO_TEMPLATE);
}

static bool remove_one(struct template_work *work, struct template_answer *result)
{
    const char *name = work->asked.name ? work->asked.name : "";

    (void)result;
    return image_remove(&work->store, work->tenant, name, work->err) || fail_to_find(work);
}

static bool check_word(const char *what, const char *word, struct error *err)
{
    return (*word && *word != '.' && strlen(word) <= MAX_WORD_LENGTH &&
            !word[strspn(word, NAME_CHARACTERS)]) ||
           fail(err, "%s: expected up to %d letters, digits, \"_\", \"-\" and \".\", with no \".\" first",
                what, MAX_WORD_LENGTH);
}

static bool read_names(const struct template_work *work, struct template_answer *state)
{
    char *tag = arena_strdup(work->arena, work->asked.name ? work->asked.name : "");

    state->name = strsep(&tag, ":");
    if (tag)
        LIST_PUSH(work->arena, state->tags, tag);
    LIST_PUSH_ALL(work->arena, state->tags, work->asked.tags);
    if (state->tags.count == 0)
        LIST_PUSH(work->arena, state->tags, "default");
    if (state->tags.count > MAX_TEMPLATE_TAGS)
        return fail(work->err, "tags: a build may have %d", MAX_TEMPLATE_TAGS);
    FOR_EACH (word, state->tags)
        if (!check_word("tags", *word, work->err))
            return false;
    return check_word("name", state->name, work->err);
}

/* A template has no sizes of its own: its sandboxes get the profile's, which must be enough. */
static bool check_size(const struct template_work *work, const char *field, uint64_t asked, uint64_t unit,
                       enum limit limit)
{
    const uint64_t most = work->profile->limits[limit];

    return most == NO_LIMIT || asked <= (most + unit - 1) / unit ||
           fail(work->err, "refused by profile \"%s\": %s %" PRIu64 " is more than %s (%s)",
                work->profile->name, field, asked, limit_format(limit, most).text, limit_key(limit)->name);
}

static bool register_build(struct template_work *work, struct template_answer *result)
{
    const struct template_request *asked = &work->asked;
    OWNED_BUILD build = NO_BUILD;

    if (!read_names(work, &build.state))
        return fail_as(work, ANSWER_MALFORMED);
    if (!check_size(work, "cpuCount", asked->cpus, 1000, LIMIT_CPUS) ||
        !check_size(work, "memoryMB", asked->memory_mib, 1 << 20, LIMIT_MEMORY) ||
        !check_size(work, "minFreeDiskMb", asked->disk_mib, 1 << 20, LIMIT_SCRATCH))
        return fail_as(work, ANSWER_REFUSED);
    if (!build_create(work, &build))
        return fail_as(work, work->err->code == EBUSY ? ANSWER_BUSY : ANSWER_FAILED);
    *result = build.state;
    return true;
}

static bool find_upload(struct template_work *work, struct template_answer *result)
{
    struct worker_message *message = &work->worker->message;
    char subject[SESSION_ID_LENGTH + 1];

    if (!upload_check_name(work->asked.files_hash, work->err))
        return fail_as(work, ANSWER_MALFORMED);

    OWNED_FD archive = upload_open(work, work->asked.files_hash);
    if (archive < 0 && work->err->code != ENOENT)
        return false;
    result->present = archive >= 0;
    result->expiry = calendar_now_ms() / 1000 + UPLOAD_SECONDS;
    upload_subject(work->asked.files_hash, result->expiry, subject);
    return token_derive(&message->caller.key, CREDENTIAL_ACCESS_TOKEN, subject, &message->answer.access_token,
                        work->err);
}

static bool start(struct template_work *work, struct template_answer *result)
{
    OWNED_BUILD build = NO_BUILD;

    (void)result;
    if (!recipe_check(&work->asked.recipe, work->err))
        return fail_as(work, ANSWER_MALFORMED);
    if (!build_open(work, &build))
        return fail_to_find(work);
    if (!build_claim(work, &build))
        return fail_as(work, work->err->code == EALREADY ? ANSWER_MALFORMED : ANSWER_FAILED);

    const int side = template_work_detach(work, build.directory);
    if (side == 0)
        builder_main(work, &build);
    return side > 0;
}

static bool report(struct template_work *work, struct template_answer *result)
{
    OWNED_BUILD build = NO_BUILD;

    if (!build_open(work, &build))
        return fail_to_find(work);
    if (!build_read_log(work, &build))
        return false;
    *result = build.state;
    return true;
}

static bool begin(struct worker *worker, struct template_work *work)
{
    const struct api_key *key = &worker->message.caller.key;
    struct admission rules;

    *work = (struct template_work){worker, worker->arena, &worker->message.answer.error, key->tenant,
                                   .store = NO_IMAGE_STORE};
    if (!worker_read(worker, &template_request_schema, &work->asked) ||
        !rules_for_profile(work->arena, worker->launcher, key->profile, &rules, work->err))
        return false;
    work->profile = rules.profile;
    return image_store_open(work->arena, runtime_images(work->arena), &work->store, work->err);
}

/* The worker exits once it has answered, which closes the store. */
int worker_template(struct worker *worker)
{
    static bool (*const answers[])(struct template_work *, struct template_answer *) = {
        [TEMPLATE_FIND] = find,
        [TEMPLATE_REMOVE] = remove_template,
        [TEMPLATE_REMOVE_ONE] = remove_one,
        [TEMPLATE_REGISTER] = register_build,
        [TEMPLATE_FIND_UPLOAD] = find_upload,
        [TEMPLATE_START] = start,
        [TEMPLATE_STATUS] = report,
    };
    struct template_answer result = {0};
    struct template_work work;

    return begin(worker, &work) && answers[work.asked.ask](&work, &result)
               ? worker_write(worker, &template_answer_schema, &result)
               : -1;
}

/* The launcher has checked the token against the request's subject, so what is left is to tie that subject
 * to this upload. */
int worker_upload(struct worker *worker)
{
    char subject[SESSION_ID_LENGTH + 1];
    struct template_work work;
    OWNED_FD ours = -1;
    OWNED_FD theirs = -1;

    if (!begin(worker, &work))
        return -1;
    if (!upload_check_name(work.asked.files_hash, work.err)) {
        fail_as(&work, ANSWER_MALFORMED);
        return -1;
    }
    upload_subject(work.asked.files_hash, work.asked.expiry, subject);
    if (!text_equal(subject, worker->request->asked.sandbox) || work.asked.expiry < calendar_now_ms() / 1000)
        return worker_fail(worker, ANSWER_UNAUTHENTICATED, "the upload's URL has expired");

    const int side =
        unix_pair(SOCK_SEQPACKET, &ours, &theirs, work.err) ? template_work_detach(&work, ours) : -1;
    if (side == 0)
        upload_receive(&work, ours);
    return side > 0 ? fd_take(&theirs) : -1;
}
