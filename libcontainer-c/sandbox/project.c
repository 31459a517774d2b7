/* The warden's part in a sandbox's project: it keeps the baseline, and starts and stops the project server.
 */
#include "libcontainer-c/sandbox/internal.h"

#include "base/fd.h"
#include "base/path.h"
#include "base/unix_message.h"
#include "libcontainer-c/linux/own_binary.h"
#include "libcontainer-c/linux/program.h"
#include "libcontainer-c/storage/project_server.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/sendfile.h>
#include <sys/wait.h>
#include <unistd.h>

/* Returns a descriptor, or -1 with errno set. */
static int write_copy(int baseline, const char *path)
{
    OWNED_FD copy = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0400);
    ssize_t sent = copy < 0 ? -1 : 1;

    for (off_t offset = 0; sent > 0;)
        sent = sendfile(copy, baseline, &offset, 1 << 30);
    return sent == 0 ? fd_take(&copy) : -1;
}

/* A new baseline is in memory until now. A lasting sandbox's goes into its layer, where snapshots find it. */
static bool keep_baseline(struct sandbox *sandbox, const char *layer, struct error *err)
{
    struct arena *arena = sandbox->container.arena;
    struct admitted_project *admitted = &sandbox->admitted_project;
    const char *inherited = sandbox->project_origin.baseline;
    const char *path = path_resolve(arena, layer, PROJECT_BASELINE);

    if (!directory_make(path_parent(arena, path), 0700, err))
        return false;
    if (inherited)
        return link(inherited, path) == 0 || fail_errno(err, "link %s", path);

    OWNED_FD in_memory = fd_take(&admitted->baseline);
    admitted->baseline = write_copy(in_memory, path);
    return admitted->baseline >= 0 || fail_errno(err, "write %s", path);
}

static bool start_server(struct sandbox *sandbox, struct project *project, struct error *err)
{
    const char *program = own_helper_path(sandbox->container.arena, PROJECT_SERVER_PROGRAM, err);
    const struct admitted_project *admitted = &sandbox->admitted_project;
    OWNED_FD null = open("/dev/null", O_RDWR | O_CLOEXEC);
    OWNED_FD link = -1;

    if (!program || !unix_pair(SOCK_SEQPACKET, &project->server_link, &link, err))
        return false;
    if (null < 0)
        return fail_errno(err, "open /dev/null");

    int fds[PROJECT_SERVER_DESCRIPTORS] = {
        null, null, null, [PROJECT_SERVER_LINK] = link, [PROJECT_SERVER_BASELINE] = admitted->baseline};
    for (enum baseline_source source = 0; source < BASELINE_SOURCES; source++)
        fds[PROJECT_SERVER_SOURCES + source] = admitted->sources.directories[source];
    project->server = program_start((const char *const[]){program, NULL}, fds, COUNT_OF(fds), err);
    return project->server > 0;
}

bool project_start(struct process *init, struct error *err)
{
    struct sandbox *sandbox = init->sandbox;
    struct admitted_project *admitted = &sandbox->admitted_project;

    if (admitted->baseline < 0)
        return true;

    struct project *project = arena_alloc(sandbox->container.arena, 1, sizeof *project);
    *project = (struct project){.layers = sandbox->project_origin.layers,
                                .upper = -1,
                                .server_link = -1,
                                .image_user = sandbox->admission.image.user};
    init->launch.project = sandbox->project = project;

    const bool started = (!init->launch.own_layer || keep_baseline(sandbox, init->launch.own_layer, err)) &&
                         baseline_map(admitted->baseline, &project->baseline, err) &&
                         start_server(sandbox, project, err);
    admitted_project_close(admitted);
    return started;
}

/* The scratch tmpfs is the first that init reports. */
bool project_open_upper(struct process *init, struct error *err)
{
    struct project *project = init->sandbox->project;
    const char *layer = init->launch.own_layer;

    if (!project)
        return true;
    fd_close(&project->server_link);
    project->upper =
        openat(init->child.tmpfs.count > 0 ? init->child.tmpfs.items[0] : -1,
               layer ? path_resolve(init->sandbox->container.arena, layer, PROJECT_UPPER) : PROJECT_UPPER,
               O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return project->upper >= 0 || fail_errno(err, "open the project's upper layer");
}

void project_close(struct sandbox *sandbox)
{
    struct project *project = sandbox->project;

    admitted_project_close(&sandbox->admitted_project);
    if (!project)
        return;
    if (project->server > 0 && kill(project->server, SIGKILL) == 0)
        (void)TEMP_FAILURE_RETRY(waitpid(project->server, NULL, 0));
    fd_close(&project->server_link);
    fd_close(&project->upper);
    baseline_close(&project->baseline);
    sandbox->project = NULL;
}
