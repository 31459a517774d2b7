/* The parts of a lasting sandbox's server that touch no system: rights, checks, queues and the redactor. */
#include "tests/unit/unit.h"

#include "libcontainer-c/protocol/cell.h"
#include "libcontainer-c/protocol/operation.h"
#include "libcontainer-c/session/server/internal.h"

#define WORDS(...) STRINGS_OF(((const char *[]){__VA_ARGS__}))
#define OPERATE(...) (&(struct session_request){.ask = ASK_OPERATE, .args = WORDS(__VA_ARGS__)})
#define SECRET "sk-made-up-0123456789abc"

static bool may(enum session_rights rights, const struct session_request *request)
{
    return rights_allow(&(struct session_caller){.rights = rights, .port = 8000}, request);
}

TEST(a_link_or_a_port_token_is_good_for_one_operation)
{
    struct session_request read = *OPERATE(OPERATION_READ, "f");

    assert_true(may(RIGHTS_PORT, OPERATE(OPERATION_CONNECT, "8000", OPTION_ANNOUNCE)));
    assert_false(may(RIGHTS_PORT, OPERATE(OPERATION_CONNECT, "8001")));
    assert_false(may(RIGHTS_PORT, OPERATE(OPERATION_CONNECT)));
    assert_false(may(RIGHTS_PORT, OPERATE(OPERATION_READ, "8000")));
    assert_true(may(RIGHTS_UPLOAD, OPERATE(OPERATION_WRITE, "f")));
    assert_false(may(RIGHTS_UPLOAD, &read));
    assert_false(may(RIGHTS_DOWNLOAD, OPERATE(OPERATION_WRITE, "f")));
    assert_true(may(RIGHTS_DOWNLOAD, &read));
    read.tag = "watcher";
    assert_false(may(RIGHTS_DOWNLOAD, &read));
    read.tag = NULL;
    for (read.ask = 0; read.ask < SESSION_ASKS; read.ask++)
        assert_int_equal(may(RIGHTS_DOWNLOAD, &read), read.ask == ASK_OPERATE);
}

TEST(a_token_works_a_key_owns_and_only_the_operator_forwards_and_revokes)
{
    for (enum session_ask ask = 0; ask < SESSION_ASKS; ask++) {
        const struct session_request request = {.ask = ask};

        assert_int_equal(may(RIGHTS_WORK, &request), ask <= ASK_COMMANDS || ask == ASK_HEALTH ||
                                                         ask == ASK_DIFF ||
                                                         (ask >= ASK_CONTEXT_START && ask <= ASK_CELL));
        assert_int_equal(may(RIGHTS_OWNER, &request),
                         ask != ASK_FORWARD && ask != ASK_STOP_FORWARD && ask != ASK_REVOKE &&
                             ask != ASK_APPLY && ask != ASK_RECIPE && ask != ASK_HAND_OVER && ask != ASK_OWN);
        assert_true(may(RIGHTS_OPERATOR, &request));
        assert_false(may(RIGHTS_OPERATOR + 1, &request));
    }
}

TEST(the_interpreters_port_manages_contexts_but_runs_no_cell)
{
    const struct session_caller caller = {.rights = RIGHTS_PORT, .port = INTERPRETER_PORT};

    for (enum session_ask ask = 0; ask < SESSION_ASKS; ask++) {
        const struct session_request request = {.ask = ask};

        assert_int_equal(rights_allow(&caller, &request),
                         ask == ASK_CONTEXT_START || ask == ASK_CONTEXT_RESTART ||
                             ask == ASK_CONTEXT_REMOVE || ask == ASK_CONTEXTS);
        assert_false(may(RIGHTS_PORT, &request));
    }
}

TEST(a_request_that_makes_no_sense_is_refused_with_its_cause)
{
    const struct {
        struct session_request request;
        const char *cause;
    } cases[] = {
        {{.ask = ASK_RUN}, "name is empty"},
        {{ASK_RUN, .args = WORDS("env"), .env = WORDS("RUNCAGE_EXECUTION=1")}, "RUNCAGE_"},
        {{ASK_RUN, .args = WORDS("env"), .env = WORDS("NAME")}, "NAME=VALUE"},
        {{ASK_RUN, .args = WORDS("env"), .tag = arena_format(&arena, "%256s", "")}, "tag is longer"},
        {{ASK_OPERATE, .args = WORDS(OPERATION_READ)}, "needs a path"},
        {{ASK_OPERATE, .args = WORDS(OPERATION_READ, "f"), .terminal = true}, "terminal"},
        {{ASK_OPERATE, .args = WORDS(OPERATION_WRITE, "f"), .detached = true}, "detached"},
        {{ASK_RESIZE, .rows = 65536}, "rows"},
        {{ASK_SIGNAL, .number = 0}, "not a signal"},
        {{ASK_SIGNAL, .number = 65}, "not a signal"},
        {{ASK_FORWARD, .number = 80, .host_port = 65536}, "port"},
        {{.ask = ASK_REVOKE}, "no key"},
    };

    FOR_EACH_IN_ARRAY (wrong, cases) {
        assert_false(request_check(&wrong->request, &err));
        assert_says(err.message, wrong->cause);
    }
    assert_true(
        request_check(&(struct session_request){ASK_RUN, .args = WORDS("env"), .env = WORDS("A=")}, &err));
    assert_true(request_check(&(struct session_request){ASK_SIGNAL, .number = 64}, &err));
}

TEST(queues_keep_their_order_and_share_one_count)
{
    size_t held = 0;
    struct queue one = {.held = &held};
    struct queue other = {.held = &held};

    queue_push(&one, SESSION_STDOUT, "abc", 3);
    queue_push(&one, SESSION_END, NULL, 0);
    queue_push(&other, SESSION_STDERR, "x", 1);
    assert_int_equal(held, one.size + other.size);
    queue_consume(&one, 2);
    assert_int_equal(one.first->bytes[one.first->start], 'c');
    queue_consume(&one, 1);
    assert_int_equal(one.first->kind, SESSION_END);
    queue_clear(&one);
    queue_clear(&other);
    assert_int_equal(held, 0);
    queue_push(&one, SESSION_STDOUT, "d", 1);
    assert_int_equal(one.first->bytes[0], 'd');
    queue_clear(&one);
}

/* What a terminal shows, if it goes quiet after each piece. */
static const char *shown_for(string_list pieces)
{
    const struct bytes value = {(char *)SECRET, strlen(SECRET)};
    const granted_list secrets = {
        &(struct granted_secret){.content = value, .value = value, .stand_in = "[secret]"}, 1, 0};
    struct redactor redactor = {0};
    struct stream shown = NO_STREAM;

    FOR_EACH (piece, pieces) {
        stream_append(&arena, &shown, *piece, strlen(*piece));
        redactor_filter(&arena, &redactor, secrets, &shown, strlen(*piece), false);

        const struct bytes start = redactor_show_start(&redactor, secrets);
        stream_append(&arena, &shown, start.data, start.length);
    }
    return arena_strndup(&arena, shown.buffer, shown.end);
}

TEST(a_quiet_terminal_shows_what_was_typed_but_never_most_of_a_secret)
{
    assert_string_equal(shown_for(WORDS("l", "s")), "ls");
    assert_string_equal(shown_for(WORDS("s", "s", "k", "i", "p s")), "sskip s");
    assert_string_equal(shown_for(WORDS("a " SECRET " b")), "a [secret] b");
    assert_string_equal(shown_for(WORDS("sk", "-made-up-0123456789abc!")), "sk[secret]!");
    assert_string_equal(shown_for(WORDS("sk-made-up-0123456789ab")), "sk-mad");
    assert_string_equal(shown_for(WORDS("sk-made-up-0123456789ab", "c")), "sk-mad[secret]");
    assert_string_equal(shown_for(WORDS("sk-made-up-", "not")), "sk-made-up-not");
}

SUITE(session, CASE(a_link_or_a_port_token_is_good_for_one_operation),
      CASE(a_token_works_a_key_owns_and_only_the_operator_forwards_and_revokes),
      CASE(the_interpreters_port_manages_contexts_but_runs_no_cell),
      CASE(a_request_that_makes_no_sense_is_refused_with_its_cause),
      CASE(queues_keep_their_order_and_share_one_count),
      CASE(a_quiet_terminal_shows_what_was_typed_but_never_most_of_a_secret));
