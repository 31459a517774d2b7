#include "tests/unit/unit.h"

#include "cmd/launcher/queue.h"

static struct queue queue;

static void begin(size_t max_running, size_t max_running_per_tenant, size_t max_queued)
{
    queue = (struct queue){max_running, max_running_per_tenant, .max_queued = max_queued};
    TAILQ_INIT(&queue.tenants);
}

static struct queue_entry *surplus;

/* As a client that connects, sends one request and is then forgotten. `surplus` is what found no room. */
static struct queue_entry *add(uint64_t uid)
{
    struct queue_entry *entry = arena_alloc(&arena, 1, sizeof *entry);
    struct tenant *tenant = queue_join(&queue, uid);

    surplus = queue_add(&queue, tenant, entry);
    queue_leave(&queue, tenant);
    if (surplus)
        queue_remove(&queue, surplus);
    return entry;
}

static struct queue_entry *add_and_start(uint64_t uid)
{
    struct queue_entry *entry = add(uid);

    assert_ptr_equal(queue_next(&queue), entry);
    return entry;
}

/* Ends `running`, and then each entry as soon as it has its turn. Returns their uids, a digit each. */
static const char *run_all_after(struct queue_entry *running)
{
    const char *order = "";

    queue_remove(&queue, running);
    while ((running = queue_next(&queue))) {
        order = arena_format(&arena, "%s%u", order, (unsigned)running->tenant->id);
        queue_remove(&queue, running);
    }
    return order;
}

TEST(a_tenants_requests_start_in_the_order_that_they_came)
{
    begin(1, 1, 9);

    struct queue_entry *const entries[] = {add(1), add(1), add(1)};
    FOR_EACH_IN_ARRAY (entry, entries) {
        assert_ptr_equal(queue_next(&queue), *entry);
        assert_null(queue_next(&queue));
        queue_remove(&queue, *entry);
    }
    assert_true(TAILQ_EMPTY(&queue.tenants));
}

TEST(waiting_tenants_take_turns_however_many_requests_each_has)
{
    begin(1, 1, 9);

    struct queue_entry *first = add_and_start(1);
    for (const char *uid = "111223"; *uid; uid++)
        add((uint64_t)(*uid - '0'));
    assert_string_equal(run_all_after(first), "231211");
}

TEST(the_tenant_with_the_fewest_running_goes_first_even_if_it_had_the_last_turn)
{
    begin(2, 2, 9);

    struct queue_entry *long_one = add_and_start(1);
    struct queue_entry *short_one = add_and_start(2);
    add(1), add(2), add(2);
    assert_string_equal(run_all_after(short_one), "221");
    queue_remove(&queue, long_one);
}

TEST(a_tenant_at_its_own_limit_leaves_the_other_places_free)
{
    begin(3, 1, 9);

    struct queue_entry *first = add_and_start(1);
    add(1);
    assert_null(queue_next(&queue));
    queue_remove(&queue, add_and_start(2));
    assert_string_equal(run_all_after(first), "1");
}

TEST(a_newcomer_does_not_pass_a_tenant_who_was_already_waiting)
{
    begin(1, 1, 9);

    struct queue_entry *first = add_and_start(1);
    add(1);

    struct queue_entry *second = add(2);
    queue_remove(&queue, first);
    assert_ptr_equal(queue_next(&queue), second);
    add(3);
    assert_string_equal(run_all_after(second), "13");
}

TEST(a_full_queue_turns_away_the_newest_request_of_whoever_has_the_most_waiting)
{
    begin(1, 1, 3);

    struct queue_entry *first = add_and_start(1);
    add(1), add(1);

    const struct queue_entry *newest = add(1);
    assert_null(surplus);

    const struct queue_entry *refused = add(1);
    assert_ptr_equal(surplus, refused);
    add(2);
    assert_ptr_equal(surplus, newest);

    /* The two would now have as many waiting, so the one that came last loses. */
    refused = add(2);
    assert_ptr_equal(surplus, refused);
    assert_string_equal(run_all_after(first), "211");
}

TEST(with_no_room_to_wait_a_request_that_can_start_is_still_taken)
{
    begin(2, 1, 0);

    struct queue_entry *first = add_and_start(1);
    const struct queue_entry *refused = add(1);
    assert_ptr_equal(surplus, refused);
    queue_remove(&queue, add_and_start(2));
    assert_string_equal(run_all_after(first), "");
}

TEST(a_request_that_is_removed_while_it_waits_frees_its_room_and_never_runs)
{
    begin(1, 1, 1);

    struct queue_entry *first = add_and_start(1);
    queue_remove(&queue, add(2));
    add(3);
    assert_null(surplus);
    assert_string_equal(run_all_after(first), "3");
    assert_true(TAILQ_EMPTY(&queue.tenants));
}

TEST(under_random_traffic_the_limits_hold_and_no_place_is_left_unused)
{
    struct queue_entry *live[12] = {0};

    begin(3, 2, 4);
    for (int round = 0; round < 20000; round++) {
        struct queue_entry **slot = &live[pick(COUNT_OF(live))];
        const struct tenant *tenant = NULL;
        size_t count = 0;

        surplus = NULL;
        if (*slot)
            queue_remove(&queue, *slot);
        *slot = *slot ? NULL : add((uint64_t)pick(4));
        while (queue_next(&queue))
            continue;
        FOR_EACH_IN_ARRAY (entry, live) {
            *entry = *entry == surplus ? NULL : *entry;
            count += *entry != NULL;
        }
        assert_true(queue.running <= 3 && queue.queued <= 4 && queue.running + queue.queued == count);
        TAILQ_FOREACH (tenant, &queue.tenants, link)
            assert_true(tenant->running <= 2 &&
                        (!tenant->queued || tenant->running == 2 || queue.running == 3));
    }
    FOR_EACH_IN_ARRAY (entry, live)
        if (*entry)
            queue_remove(&queue, *entry);
    assert_true(TAILQ_EMPTY(&queue.tenants));
}

SUITE(queue, CASE(a_tenants_requests_start_in_the_order_that_they_came),
      CASE(waiting_tenants_take_turns_however_many_requests_each_has),
      CASE(the_tenant_with_the_fewest_running_goes_first_even_if_it_had_the_last_turn),
      CASE(a_tenant_at_its_own_limit_leaves_the_other_places_free),
      CASE(a_newcomer_does_not_pass_a_tenant_who_was_already_waiting),
      CASE(a_full_queue_turns_away_the_newest_request_of_whoever_has_the_most_waiting),
      CASE(with_no_room_to_wait_a_request_that_can_start_is_still_taken),
      CASE(a_request_that_is_removed_while_it_waits_frees_its_room_and_never_runs),
      CASE(under_random_traffic_the_limits_hold_and_no_place_is_left_unused));
