#include "cmd/runcage/verb.h"

#include "base/fd.h"
#include "base/text.h"
#include "cmd/runcage/table.h"
#include "libcontainer-c/session/lasting.h"
#include "libcontainer-c/state/keys.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>

/* A warden that is stuck must not keep the others from hearing of a revocation. */
static const struct timeval warden_patience = {.tv_sec = 10};

struct key_flags {
    const char *tenant;
    bool json;
};

static bool check_root(struct error *err)
{
    return !runtime_is_rootless() || fail(err, "only root can use the store of keys, so use sudo");
}

static bool create(struct call *call, struct error *err)
{
    const struct key_flags *flags = call->flags;
    const char *name = call->runtime.profile ? call->runtime.profile : "agent";
    struct policy policy;
    struct api_key key;

    if (!flags->tenant)
        return fail(err, "say whose key it is, with --tenant NAME");
    if (!check_root(err) || !runtime_load_policy(call->arena, &call->runtime, &policy, err))
        return false;

    const struct profile *profile = policy_profile(&policy, name, err);
    if (!profile)
        return false;
    if (!profile->enforce)
        return fail(err, "a key needs a profile that enforces, and \"%s\" does not", name);

    const struct audit_settings log = runtime_audit_settings(call->arena, &policy);
    const char *text = key_create(call->arena, &log, flags->tenant, name, &key, err);
    if (text)
        printf("%s\n", text);
    return text != NULL;
}

static void print_json(struct arena *arena, api_key_list keys)
{
    struct json_writer *writer = json_begin(arena, JSON_ONE_LINE);

    json_open_array(writer, NULL);
    FOR_EACH (key, keys) {
        json_open_object(writer, NULL);
        json_put_string(writer, "id", key->id);
        json_put_string(writer, "tenant", key->tenant);
        json_put_string(writer, "profile", key->profile);
        json_put_string(writer, "created", key->created.text);
        json_close_object(writer);
    }
    json_close_array(writer);
    printf("%s", json_end(writer).data);
}

static void print_table(struct arena *arena, api_key_list keys)
{
    struct table table = {.arena = arena, .indent = ""};

    TABLE_ADD(&table, "ID", "TENANT", "PROFILE", "CREATED");
    FOR_EACH (key, keys)
        TABLE_ADD(&table, key->id, key->tenant, key->profile, key->created.text);
    table_print(&table);
}

static bool list(struct call *call, struct error *err)
{
    const struct key_flags *flags = call->flags;
    api_key_list keys;

    if (!check_root(err) || !keys_list(call->arena, &keys, err))
        return false;
    (flags->json ? print_json : print_table)(call->arena, keys);
    return true;
}

/* Someone who finds a leaked key has its text, and not its ID. */
static bool find(struct arena *arena, const char *given, struct api_key *found, struct error *err)
{
    api_key_list keys;
    size_t matches = 0;

    if (text_starts_with(given, "e2b_"))
        return key_find_by_hash(digest_of(given, strlen(given)).hex, found, err);
    if (!keys_list(arena, &keys, err))
        return false;
    FOR_EACH (key, keys)
        if (*given && text_starts_with(key->id, given) && matches++ == 0)
            *found = *key;
    if (matches == 0)
        return fail(err, "there is no key \"%.64s\" (see runcage key list)", given);
    return matches == 1 || fail(err, "the IDs of %zu keys start with \"%s\"", matches, given);
}

static bool tell_warden(struct call *call, const char *sandbox, const struct api_key *key, struct error *err)
{
    OWNED_FD warden = lasting_connect(&call->runtime, sandbox, err);
    struct session_end end;

    if (warden < 0)
        return err->code == ENOENT;
    if (setsockopt(warden, SOL_SOCKET, SO_RCVTIMEO, &warden_patience, sizeof warden_patience) < 0)
        return fail_errno(err, "set a timeout");
    if (session_call(call->arena, warden, &(struct session_request){ASK_REVOKE, .tag = key->id}, NULL, &end))
        return true;

    /* A broken connection is no failure if that is because the sandbox has ended meanwhile. */
    OWNED_FD again = lasting_connect(&call->runtime, sandbox, err);
    return (again < 0 && err->code == ENOENT) || fail(err, "%s", end.error.message);
}

static bool close_streams(struct call *call, const struct api_key *key, struct error *err)
{
    session_record_list sandboxes;
    bool told_all = true;
    struct error why;

    if (!lasting_list(call->arena, &call->runtime, &sandboxes, err))
        return false;
    FOR_EACH (sandbox, sandboxes)
        if (text_equal(sandbox->settings.tenant, key->tenant) && !tell_warden(call, sandbox->id, key, &why))
            told_all = fail(err, "sandbox %s did not confirm it: %s", sandbox->id, why.message);
    return told_all;
}

/* The key goes first, so that neither a broken policy nor a full log can keep it valid. */
static bool revoke_key(struct call *call, struct error *err)
{
    struct policy policy;
    struct api_key key;

    if (!check_root(err) || !find(call->arena, call->operands.items[0], &key, err) || !key_remove(&key, err))
        return false;

    const bool closed = close_streams(call, &key, err);
    struct error why;
    if (runtime_load_policy(call->arena, &call->runtime, &policy, &why)) {
        const struct audit_settings log = runtime_audit_settings(call->arena, &policy);

        if (key_log_revocation(&log, &key, &why))
            return closed || fail_within(err, "key %s is revoked", key.id);
    }
    return fail(err, "key %s is revoked, but that could not be logged: %s", key.id, why.message);
}

static const struct flag create_flags[] = {
    FLAG(struct key_flags, "tenant", NULL, "NAME", "whose key it is; one tenant's keys share its sandboxes",
         tenant),
    {0},
};

static const struct flag list_flags[] = {
    FLAG(struct key_flags, "json", NULL, NULL, "print JSON", json),
    {0},
};

static const struct verb verb_key_create = {
    .name = "key create",
    .operands = "",
    .summary = "make a key with the profile of --profile (default: agent), and print it once",
    .flags = create_flags,
    .flags_size = sizeof(struct key_flags),
    .takes_global_flags = true,
    .run = create,
};

static const struct verb verb_key_list = {
    .name = "key list",
    .operands = "",
    .summary = "list the keys, by their IDs",
    .flags = list_flags,
    .flags_size = sizeof(struct key_flags),
    .takes_global_flags = true,
    .run = list,
};

static const struct verb verb_key_revoke = {
    .name = "key revoke",
    TAKES_ID,
    .summary = "end a key, with its tokens, links and open streams",
    .takes_global_flags = true,
    .run = revoke_key,
};

static const struct verb *const verbs[] = {&verb_key_create, &verb_key_list, &verb_key_revoke, NULL};

const struct verb verb_key = {
    .name = "key",
    .summary = "make, list and revoke the API keys of serve --listen",
    .verbs = verbs,
};
