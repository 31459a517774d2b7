/* Drives the image helper through a pull or an import, and records the image. */
#include "libcontainer-c/storage/image_pull.h"

#include "base/fd.h"
#include "base/log.h"
#include "base/path.h"
#include "base/text.h"
#include "libcontainer-c/storage/image_records.h"
#include "libcontainer-c/storage/image_unpack.h"
#include "spec/image_reference.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

struct acquisition {
    struct arena *arena;
    const struct image_store *store;
    struct image_job job;
    int input;
    uint64_t storage_limit;
    struct image *image; /* has its name, its tenant and its kind already */
};

/* Anyone can write another image's layer IDs into a config. So a tenant is spared the download only of layers
 * that it can read already, and must otherwise show that it has the content. */
static bool list_known_layers(const struct acquisition *work, string_list *known, struct error *err)
{
    image_list own, operators;

    if (!images_list(work->arena, work->store, work->image->tenant, &own, err) ||
        !images_list(work->arena, work->store, NULL, &operators, err))
        return false;
    LIST_PUSH_ALL(work->arena, own, operators);
    *known = layer_set_of(work->arena, own);
    return true;
}

/* A layer that occurs twice gives the same files if only its higher place counts. */
static void stack_layer(const struct acquisition *work, const char *id)
{
    string_list stack = {0};

    if (!layer_hides_all_below(work->store, id))
        FOR_EACH (lower, work->image->layers)
            if (!text_equal(*lower, id))
                LIST_PUSH(work->arena, stack, *lower);
    LIST_PUSH(work->arena, stack, id);
    work->image->layers = stack;
}

static void report_losses(const struct unpack_totals *totals)
{
    if (totals->devices > 0)
        log_notice("device files left out: %" PRIu64, totals->devices);
    if (totals->attributes > 0)
        log_notice("extended attributes left out: %" PRIu64, totals->attributes);
    if (totals->owners > 0)
        log_notice("files given to nobody, because their owner or group is above 65535: %" PRIu64,
                   totals->owners);
}

static bool obtain_layers(const struct acquisition *work, struct image_helper *source,
                          const struct image_description *description, struct error *err)
{
    struct unpacking unpacking = {work->store, source, work->job.max_bytes, .max_files = work->job.max_files};
    const size_t count = description->layers.count;
    const bool draws = !work->job.for_tenant && isatty(STDERR_FILENO);
    string_list known = {0};

    if (work->job.for_tenant && !list_known_layers(work, &known, err))
        return false;
    for (size_t i = 0; i < count; i++) {
        const char *id = digest_hex(description->layers.items[i].diff_id);
        const char *label = arena_format(work->arena, "layer %zu of %zu", i + 1, count);
        const bool may_share = id && (!work->job.for_tenant || layer_set_has(known, id) ||
                                      strings_contain(work->image->layers, id));

        source->label = draws ? label : NULL;
        if (!may_share || !layer_hold(work->store, id, err)) {
            id = layer_unpack(work->arena, &unpacking, i, id, err);
            if (draws)
                dprintf(STDERR_FILENO, "\n");
        }
        if (!id)
            return fail_within(err, "%s", label);
        stack_layer(work, id);
    }
    if (!work->job.for_tenant)
        report_losses(&unpacking.totals);
    return true;
}

static bool read_result(struct arena *arena, struct image_helper *helper, const struct schema *schema,
                        void *out, struct error *err)
{
    struct bytes text;

    return image_helper_await(helper, NULL, err) && image_helper_result(arena, helper, &text, err) &&
           schema_parse(arena, "the image helper's result", text, schema, out, err);
}

static bool read_source(const struct acquisition *work, struct error *err)
{
    const char *staging = path_resolve(work->arena, work->store->path, "staging");
    OWNED_FD spool = open(staging, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    OWNED_IMAGE_HELPER source = {0};
    struct image_description description;
    struct image *image = work->image;

    if (spool < 0)
        return fail_errno(err, "create a file in %s", staging);
    if (!image_helper_start(&source, &work->job, spool, work->input, err) ||
        !read_result(work->arena, &source, &image_description_schema, &description, err))
        return false;
    if (description.layers.count == 0 || description.layers.count > MAX_IMAGE_LAYERS)
        return fail(err, "it has %zu layers, and an image must have 1 to %d", description.layers.count,
                    MAX_IMAGE_LAYERS);
    if (!obtain_layers(work, &source, &description, err))
        return false;
    image->digest = digest_hex(description.digest)
                        ? description.digest
                        : arena_format(work->arena, "sha256:%s", image->layers.items[0]);
    image->env = description.env;
    image->workdir = description.workdir;
    image->user = description.user;
    return true;
}

static void name_the_limit(const struct acquisition *work, struct error *err)
{
    const struct image_job *job = &work->job;
    const bool is_quota = job->for_tenant && job->max_bytes < DEFAULT_IMAGE_BYTES;

    if (err->code == EDQUOT && is_quota)
        error_wrap(err, "limits.storage leaves room for %.1f MiB", (double)job->max_bytes / (1 << 20));
    else if (err->code == EDQUOT)
        error_wrap(err, "an image may take %s%s", quantity_format(job->max_bytes, UNIT_BYTES).text,
                   job->for_tenant ? "" : " (--max-size)");
    else if (err->code == EMLINK)
        error_wrap(err, "an image may have %" PRIu64 " files%s", job->max_files,
                   job->for_tenant ? "" : " (--max-files)");
}

static bool read_and_save(struct acquisition *work, const char *path, struct error *err)
{
    OWNED_IMAGE_STORE own = NO_IMAGE_STORE;
    const struct image_store *callers = work->store;

    work->store = &own;
    bool saved = image_store_open(work->arena, path, &own, err) && read_source(work, err);
    if (!saved)
        name_the_limit(work, err);
    work->store = callers;
    return saved && image_save(work->arena, callers, work->image, IMAGE_REPLACE, work->storage_limit, err);
}

/* The work holds its layers through a store of its own, so that after a failure they are garbage, and cannot
 * be piled up past limits.storage. After a success, the layers of a replaced image are. */
static bool acquire(struct acquisition *work, struct error *err)
{
    const char *path = path_parent(work->arena, work->store->path);
    const bool saved = read_and_save(work, path, err);
    struct error problem;

    if (!image_store_collect_garbage(work->arena, path, &(string_list){0}, &problem))
        log_warning("unused layers were not removed: %s", problem.message);
    return saved;
}

static struct image_job operators_job(enum image_job_kind kind, const char *name,
                                      struct image_options options)
{
    return (struct image_job){kind, name, options.max_bytes ? options.max_bytes : DEFAULT_IMAGE_BYTES,
                              options.max_files ? options.max_files : DEFAULT_IMAGE_FILES,
                              .plain_http = options.plain_http};
}

static string_list variables_like(struct arena *arena, string_list patterns)
{
    string_list variables = {0};

    for (char **variable = environ; *variable; variable++)
        if (strings_match(patterns, *variable, 0))
            LIST_PUSH(arena, variables, *variable);
    return variables;
}

/* This is a helper of its own, so that the one which talks to a registry never has another's password. */
static bool log_in(struct arena *arena, struct image_job *fetch, struct error *err)
{
    static const char *const all[] = {"*=*"};
    const struct image_job job = {JOB_LOG_IN, fetch->name,
                                  .environment = variables_like(arena, STRINGS_OF(all))};
    OWNED_IMAGE_HELPER helper = {0};

    return image_helper_start(&helper, &job, -1, -1, err) &&
           read_result(arena, &helper, &registry_login_schema, &fetch->login, err);
}

bool image_pull(struct arena *arena, const struct image_store *store, const char *reference,
                struct image_options options, struct image *image, struct error *err)
{
    static const char *const network[] = {"*_proxy=*", "*_PROXY=*", "SSL_CERT_FILE=*"};
    struct image_reference parsed;

    if (!image_reference_parse(arena, reference, &parsed, err))
        return false;

    struct acquisition work = {arena, store,    operators_job(JOB_FETCH, parsed.full, options),
                               -1,    NO_LIMIT, image};
    work.job.environment = variables_like(arena, STRINGS_OF(network));
    *image = (struct image){.name = parsed.full, .kind = IMAGE_PULLED};
    return (log_in(arena, &work.job, err) && acquire(&work, err)) || fail_within(err, "pull %s", parsed.full);
}

bool image_pull_for_tenant(struct arena *arena, const struct image_store *store, const char *reference,
                           const char *tenant, const struct profile *profile, struct image *image,
                           struct error *err)
{
    struct image_reference parsed;
    uint64_t room;

    if (!image_reference_parse(arena, reference, &parsed, err))
        return false;

    /* Side by side, each of a tenant's pulls could fill all its room, and each would fetch the same layers.
     */
    OWNED_FD turn = image_owner_lock(store, tenant, err);
    if (turn < 0 || !image_store_room(store, tenant, profile->max_storage, &room, err))
        return false;

    const struct image_job job = {JOB_FETCH,
                                  parsed.full,
                                  MIN(room, DEFAULT_IMAGE_BYTES),
                                  DEFAULT_IMAGE_FILES,
                                  .for_tenant = true,
                                  .deny = profile->network.deny,
                                  .private_ranges = profile->network.private_ranges,
                                  .ca_file = profile->network.ca_file,
                                  .proxy = profile->network.proxy};
    *image = (struct image){.name = parsed.full, .tenant = tenant, .kind = IMAGE_PULLED};
    return acquire(&(struct acquisition){arena, store, job, -1, profile->max_storage, image}, err) ||
           fail_within(err, "pull %s", parsed.full);
}

bool image_import(struct arena *arena, const struct image_store *store, const char *path, const char *name,
                  struct image_options options, struct image *image, struct error *err)
{
    if (!image_name_check(name, err))
        return false;

    OWNED_FD input = text_equal(path, "-") ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                           : open(path, O_RDONLY | O_NOCTTY | O_CLOEXEC);
    struct acquisition work = {arena, store, operators_job(JOB_READ, name, options), input, NO_LIMIT, image};
    struct stat status;

    if (input < 0 || fstat(input, &status) < 0)
        return fail_errno(err, "open %s", path);
    if (isatty(input))
        return fail(err, "%s is a terminal, and not an archive", path);
    work.job.is_directory = S_ISDIR(status.st_mode);
    *image = (struct image){.name = name, .kind = IMAGE_IMPORTED};
    return acquire(&work, err) || fail_within(err, "import %s", path);
}
