/* How a warden has the agent start commands and operations in its sandbox. It is the same on every back end.
 *
 *     warden: agent_run         FRAME_START           [FRAME_SIGNAL...]                     FRAME_DROP
 *     agent:          FRAME_READY         FRAME_STARTED           [FRAME_OUT_OF_MEMORY] FRAME_EXITED
 *
 * The warden serves `link` with the calls of protocol/link.h, which never block, and reads each frame with
 * report_read, starting from AWAIT_READY. It sends the other frames with link_send_number.
 *
 * - FRAME_READY has the pid as the sandbox knows it, and the hash of the code, which is empty for an
 *   operation. Nothing runs before FRAME_START, whose number is 1.
 * - FRAME_FAILED or FRAME_EXEC_FAILED says why the process did not start: see the codes in report.h. A
 *   FRAME_EXITED may follow either, and may come in any phase.
 * - Each process leads a process group. FRAME_SIGNAL_GROUP reaches that group until FRAME_DROP, also after
 *   FRAME_EXITED.
 * - FRAME_OUT_OF_MEMORY says that a guest's kernel killed the process, or one that may be its child, at the
 *   memory cap. On the native back end the warden reads the cgroup's count of kills instead.
 * - FRAME_DROP must end every agent_run. It kills the group of a process that still runs, and leaves alone
 *   what a finished one left in the background. Reports that were under way may still come, so a number must
 *   not be used again. Reports for an unknown number are to be ignored.
 * - If the link closes or breaks the protocol, the warden must end the sandbox. */
#pragma once

#include "libcontainer-c/backend/backend.h"
#include "libcontainer-c/protocol/process_spec.h"
#include "libcontainer-c/protocol/report.h"

struct agent_link {
    struct link link;
    pid_t pid; /* the agent, where it is the warden's own child; otherwise 0 */
};

#define NO_AGENT_LINK ((struct agent_link){.link = {.fd = -1, .descriptor = -1}})

/* Call it in the warden, once the sandbox's init has started: `launch` and `init` are the members `launch`
 * and `child` of that struct process. Init may be a lasting sandbox's or an ordinary command. Every process
 * is confined as the plan's is, and starts with the plan's variables. If an ordinary command has ended
 * already, the link is closed from the start. */
MUST_CHECK bool agent_connect(const struct launch *launch, const struct backend_child *init,
                              struct agent_link *agent, struct error *err);

/* Queues the request for process number `id`, which must not be 0. It takes ownership of the three
 * descriptors, which are the process's ends of pipes, and sets them to -1.
 *
 * A terminal is the sandbox's own. What is typed comes from stdio[0], whose end hangs the terminal up. What
 * it shows goes to stdio[1], all of it before FRAME_EXITED. FRAME_WINDOW resizes it. */
void agent_run(struct agent_link *agent, uint32_t id, const struct run_request *request, int stdio[3]);

/* Kills the processes that still run, and reaps an agent that is the warden's child. It may be called more
 * than once. */
void agent_disconnect(struct agent_link *agent);
