/* Stands in for the launcher, so that the api program's code runs with no queue or sandbox behind it. */
#pragma once

#include "libcontainer-c/protocol/service.h"
#include "libcontainer-c/protocol/task.h"
#include "tests/fuzz/support/fuzz.h"

/* Two connected sockets of that type, which do not block. */
void mock_pair(int type, int *ours, int *theirs);

/* Hands over a new client, with the message and file that go ahead on its channel. Returns the channel. */
int mock_add_client(int control, uid_t uid, struct bytes first_message, int first_file);

/* Answers what the channel holds: every key is good, a task is checked and refused with its hash, and all
 * else fails. False if it held nothing. */
bool mock_answer(int channel);

/* What a warden relies on. It makes the task's files as root, in their order. */
void check_task(struct arena *arena, const struct task *task);
