/* Opens a sandbox for a caller whose right to it shows only in the sandbox's record: an API key, a visitor to
 * a public port, or a signed link. Another tenant's sandbox gets the same answer as one that never was. */
#include "cmd/launcher/worker.h"

#include "base/fd.h"
#include "base/text.h"
#include "libcontainer-c/session/revival.h"

#include <errno.h>
#include <time.h>

/* For a caller whose tenant is known. */
static int explain_absence(struct worker *worker, const char *sandbox)
{
    const struct api_request *asked = &worker->request->asked;
    struct sandbox_recipe recipe;

    if (lasting_is_id(sandbox) &&
        parked_read(worker->arena, worker->message.caller.key.tenant, sandbox, &recipe, &(struct error){0}))
        return worker_fail(worker,
                           asked->credential.kind == CREDENTIAL_KEY && asked->port == 0 ? ANSWER_PARKED
                                                                                        : ANSWER_NO_SANDBOX,
                           "the sandbox is paused, and only its files are kept: connect starts it again");

    const char *why = lasting_is_id(sandbox)
                          ? lasting_explain_end(worker->arena, &worker->launcher->settings.runtime, sandbox,
                                                worker->message.caller.key.tenant)
                          : NULL;

    return worker_fail(worker, ANSWER_NO_SANDBOX, "%s%s", why ? "it has ended: " : "there is no such sandbox",
                       why ? why : "");
}

static int connect_to(struct worker *worker, const char *sandbox, enum session_rights rights)
{
    const int connection = sandbox_open(worker->launcher, sandbox, &worker->message.caller, rights,
                                        worker->request->asked.port, &worker->message.answer);

    return connection < 0 && worker->message.answer.kind == ANSWER_NO_SANDBOX
               ? explain_absence(worker, sandbox)
               : connection;
}

/* A sandbox that does not exist is given a record with no tenant, which nobody can open. */
static bool read_record(struct worker *worker, const char *sandbox, struct session_record *record)
{
    struct error *err = &worker->message.answer.error;

    if (lasting_read(worker->arena, &worker->launcher->settings.runtime, sandbox, record, err))
        return true;
    *record = (struct session_record){0};
    return err->code == ENOENT;
}

static int open_public_port(struct worker *worker, const struct session_record *record, uint32_t port)
{
    if (!record->settings.tenant ||
        !strings_contain(record->settings.public_ports, arena_format(worker->arena, "%u", port)))
        return worker_fail(
            worker, ANSWER_REFUSED,
            "port %u needs the sandbox's traffic token, in the header E2B-Traffic-Access-Token "
            "(to open it to everyone: network.publish)",
            port);
    worker->message.caller = caller_visiting(record->settings.tenant);
    return connect_to(worker, record->id, RIGHTS_PORT);
}

int worker_open(struct worker *worker)
{
    const struct api_request *asked = &worker->request->asked;
    const struct api_key *key = &worker->message.caller.key;
    struct session_record record;

    /* The launcher answers a token itself, unless the sandbox is gone. */
    if (*key->id && asked->credential.kind != CREDENTIAL_KEY)
        return explain_absence(worker, asked->sandbox);
    if (!read_record(worker, asked->sandbox, &record))
        return -1;
    if (!*key->id)
        return open_public_port(worker, &record, asked->port);
    if (!text_equal(record.settings.tenant, key->tenant))
        return explain_absence(worker, asked->sandbox);
    return worker_give_tokens(worker, record.id)
               ? connect_to(worker, record.id, asked->port != 0 ? RIGHTS_PORT : RIGHTS_OWNER)
               : -1;
}

/* A signature says neither whose key it stems from nor, often, which sandbox it is for. */
static const struct api_key *find_signer(const struct signed_link *link, const struct session_record *record,
                                         api_key_list keys)
{
    struct error revoked_meanwhile;
    struct token token;

    FOR_EACH (key, keys)
        if (text_equal(key->tenant, record->settings.tenant) &&
            token_derive(key, CREDENTIAL_ACCESS_TOKEN, record->id, &token, &revoked_meanwhile) &&
            link_is_signed_by(link, &token))
            return key;
    return NULL;
}

static bool find_candidates(struct worker *worker, session_record_list *records)
{
    const char *sandbox = worker->request->asked.sandbox;

    if (!*sandbox)
        return lasting_list(worker->arena, &worker->launcher->settings.runtime, records,
                            &worker->message.answer.error);
    LIST_PUSH(worker->arena, *records, (struct session_record){0});
    return read_record(worker, sandbox, records->items);
}

int worker_open_link(struct worker *worker)
{
    session_record_list records = {0};
    struct signed_link link;
    api_key_list keys;

    if (!worker_read(worker, &signed_link_schema, &link) || !find_candidates(worker, &records) ||
        !keys_list(worker->arena, &keys, &worker->message.answer.error))
        return -1;
    FOR_EACH (record, records) {
        const struct api_key *signer = find_signer(&link, record, keys);

        if (!signer)
            continue;
        if (link.expiry.set && link.expiry.value < time(NULL))
            return worker_fail(worker, ANSWER_UNAUTHENTICATED, "signature is already expired");
        worker->message.caller = caller_of_key(signer);
        return connect_to(worker, record->id, link.writes ? RIGHTS_UPLOAD : RIGHTS_DOWNLOAD);
    }
    return worker_fail(worker, ANSWER_UNAUTHENTICATED,
                       "invalid signature: it is wrong, its sandbox has ended, or its API key was revoked");
}
