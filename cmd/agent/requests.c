/* What the host asks of the agent. The host is trusted. */
#include "cmd/agent/agent.h"

#include "base/fd.h"

#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

void agent_add_link(struct agent *agent, int fd, bool is_socket)
{
    /* NOLINTNEXTLINE(bugprone-sizeof-expression): the list holds pointers, since processes point to links */
    LIST_PUSH(&agent->arena, agent->links, link_new(fd, is_socket));
}

/* The table goes to the descriptor that came with the request, or else travels as a stream. */
static void list_processes(struct agent *agent, struct link *link, uint32_t id)
{
    const bool is_passed = link->descriptor >= 0;
    OWNED_FD out = is_passed ? fd_take(&link->descriptor) : memfd_create("table", MFD_CLOEXEC);

    if (agent->first)
        agent->kernel->list(agent, out);
    if (is_passed)
        return;
    (void)lseek(out, 0, SEEK_SET);
    process_add(agent, link, id)->flows[STDOUT_FILENO] = flow_sending(fd_take(&out), id, STDOUT_FILENO);
}

/* The bytes stay in the process's arena, since what is unpacked from them points into them. */
static struct bytes take_pieces(struct process *process)
{
    const struct bytes whole = {process->pieces.items, process->pieces.count};

    process->pieces = (byte_list){0};
    return whole;
}

/* An agent serves one warden, so only the first template counts. It outlives the process that brought it. */
static void adopt_template(struct agent *agent, struct process **place)
{
    const struct bytes pieces = take_pieces(*place);
    byte_list kept = {0};

    if (!agent->template.config.process) {
        bytes_append(&agent->arena, &kept, pieces.data, pieces.length);

        const struct bytes packed = {kept.items, kept.count};
        if (process_spec_unpack(&agent->arena, packed, &agent->template, &agent->unable) &&
            agent->kernel->adopt_template(agent, packed, &agent->unable))
            agent->unable = (struct error){0};
    }
    process_drop(agent, place);
}

static void hear_for_process(struct agent *agent, struct process **place, const struct frame *frame,
                             int64_t number)
{
    struct process *process = *place;
    const enum frame_kind kind = frame->header.kind;
    struct share share;

    switch (kind) {
    case FRAME_STDIO:
        if (frame->header.stream < FLOWS)
            process->stdio[frame->header.stream] = fd_take(&process->link->descriptor);
        break;
    case FRAME_PIECE:
        bytes_append(&process->arena, &process->pieces, frame->payload, frame->header.length);
        break;
    case FRAME_SPAWN:
        process_spawn(agent, process, take_pieces(process));
        break;
    case FRAME_TEMPLATE:
        adopt_template(agent, place);
        break;
    case FRAME_RUN:
        process_run(agent, process, take_pieces(process));
        break;
    case FRAME_COMMAND:
        if (frame_holds(frame, &share, sizeof share))
            process_give_command(process, take_pieces(process), share);
        break;
    case FRAME_START:
        if (!number)
            terminal_keep_newlines(&process->terminal);
        process_release(process);
        break;
    case FRAME_WINDOW:
        terminal_resize(&process->terminal, (uint16_t)(number >> 16), (uint16_t)number);
        break;
    case FRAME_DROP:
        process_drop(agent, place);
        break;
    case FRAME_DATA:
    case FRAME_END:
    case FRAME_TAKEN:
    case FRAME_SHUT:
        (void)!flows_hear(process->flows, frame, process->link);

        /* The end of a terminal's input means that it has hung up. */
        if (frame->header.kind == FRAME_END && process->terminal.master >= 0) {
            flows_close(process->flows);
            terminal_close(&process->terminal);
        }
        break;
    default:
        if (process->is_requested && (kind == FRAME_SIGNAL || kind == FRAME_SIGNAL_GROUP))
            process_signal_requested(process, kind == FRAME_SIGNAL_GROUP, (int)number);
        else if (!process->is_requested && process->pid > 0)
            agent->kernel->obey(agent, process, kind, number);
    }
}

static struct process **find_process(struct agent *agent, const struct link *link, uint32_t id)
{
    FOR_EACH (place, agent->processes)
        if ((*place)->link == link && (*place)->id == id)
            return place;
    return NULL;
}

static void hear_frame(struct agent *agent, struct link *link, const struct frame *frame)
{
    const enum frame_kind kind = frame->header.kind;
    const uint32_t id = frame->header.process;
    int64_t number = 0;

    (void)!frame_holds(frame, &number, sizeof number);
    if ((kind == FRAME_STDIO || kind == FRAME_PIECE) && !find_process(agent, link, id))
        process_add(agent, link, id);

    struct process **place = find_process(agent, link, id);
    if (kind == FRAME_CONNECT && link->descriptor >= 0)
        agent_add_link(agent, fd_take(&link->descriptor), true);
    else if (kind == FRAME_LIST)
        list_processes(agent, link, id);
    else if (kind == FRAME_TIME && !link->takes_descriptors)
        (void)clock_settime(CLOCK_REALTIME, &(struct timespec){number / 1000000000, number % 1000000000});
    else if (place)
        hear_for_process(agent, place, frame, number);
}

void agent_hear_host(struct agent *agent, struct link **place)
{
    struct link *link = *place;
    const bool is_control = place == agent->links.items;
    struct frame frame;

    if (link_receive(link)) {
        while (link_take(link, &frame) == LINK_FRAME)
            hear_frame(agent, link, &frame);
        return;
    }
    for (size_t i = agent->processes.count; i-- > 0;)
        if (is_control || agent->processes.items[i]->link == link)
            process_drop(agent, &agent->processes.items[i]);
    if (is_control)
        agent_exit(agent);
    link_delete(link);
    *place = agent->links.items[--agent->links.count];
}
