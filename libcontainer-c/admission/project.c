/* Finds the host's directories that make up a project, and has them judged. */
#include "libcontainer-c/admission/project.h"

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "libcontainer-c/admission/repositories.h"
#include "libcontainer-c/linux/rootfs.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>

/* The data is NULL unless the file is a small regular one. */
static struct bytes read_pointer(struct arena *arena, const char *directory, const char *name)
{
    OWNED_FD parent = open(directory, O_PATH | O_DIRECTORY | O_CLOEXEC);
    struct error unread;
    struct bytes content;
    OWNED_FD file = parent < 0 ? -1 : rootfs_read_regular(parent, name, &unread);

    return file >= 0 && file_read_fd(arena, file, name, PATH_MAX, &content, &unread) ? content
                                                                                     : (struct bytes){0};
}

/* A project's own files can name any repository on the host. So the repository must name the project too,
 * which it does for a linked worktree, in worktrees/NAME/gitdir. */
static void find_repository(struct admission *admission, struct admitted_project *project)
{
    struct arena *arena = admission->arena;
    const char *top = project->paths[SOURCE_PROJECT];
    const char *target = git_file_target(read_pointer(arena, top, ".git"));
    const char *worktree = target ? fd_real_path(arena, path_resolve(arena, top, target), 0) : NULL;
    char *back = worktree ? read_pointer(arena, worktree, "gitdir").data : NULL;
    const char *named =
        back ? fd_real_path(arena, path_resolve(arena, worktree, strsep(&back, "\r\n")), O_NOFOLLOW) : NULL;

    if (named && text_equal(named, path_resolve(arena, top, ".git")) &&
        text_equal(path_leaf(path_parent(arena, worktree)), "worktrees")) {
        project->paths[SOURCE_WORKTREE] = worktree;
        project->paths[SOURCE_REPOSITORY] = path_parent(arena, path_parent(arena, worktree));
    } else if (target) {
        project->lacks_repository = true;
    }
}

static bool find_sources(struct admission *admission, const char *directory, struct admitted_project *project,
                         struct error *err)
{
    OWNED_FD top = open(directory, O_PATH | O_DIRECTORY | O_CLOEXEC);

    project->paths[SOURCE_PROJECT] = top < 0 ? NULL : fd_path(admission->arena, top);
    if (!project->paths[SOURCE_PROJECT])
        return fail_errno(err, "--workspace %s", directory);
    find_repository(admission, project);
    return true;
}

/* A source that is gone is left out. The sandbox still gets the files that the baseline has kept. */
static bool recall_sources(struct arena *arena, const char *path, struct admitted_project *project,
                           struct error *err)
{
    CLEANUP(baseline_close) struct baseline baseline = {0};
    CLEANUP(baseline_sources_close) struct baseline_sources found = NO_BASELINE_SOURCES;

    project->baseline = open(path, O_RDONLY | O_CLOEXEC);
    if (project->baseline < 0)
        return fail_errno(err, "open %s", path);
    if (!baseline_map(project->baseline, &baseline, err) || !baseline_sources_open(&baseline, &found, err))
        return false;
    for (enum baseline_source source = 0; source < BASELINE_SOURCES; source++)
        if (found.directories[source] >= 0)
            project->paths[source] = arena_strdup(arena, baseline_source_path(&baseline, source));
    return true;
}

bool project_compose(struct admission *admission, const char *directory, const struct project_origin *origin,
                     struct admitted_project *project, struct error *err)
{
    mount_list *mounts = &admission->config.mounts;

    if (!directory && !origin->baseline)
        return true;
    FOR_EACH (mount, *mounts)
        if (path_within(mount->destination, PROJECT_PLACE))
            return fail(err, "--mount %s would lie in the project at " PROJECT_PLACE, mount->destination);
    if (origin->baseline ? !recall_sources(admission->arena, origin->baseline, project, err)
                         : !find_sources(admission, directory, project, err))
        return false;
    for (enum baseline_source source = 0; source < BASELINE_SOURCES; source++) {
        struct mount bind = {.destination = PROJECT_PLACE "/.git",
                             .type = "bind",
                             .source = project->paths[source],
                             .only_judged = true};

        if (!bind.source)
            continue;
        mount_options_add(admission->arena, &bind.options, "rbind,rro");
        project->facts[source] = mounts->count;
        LIST_PUSH(admission->arena, *mounts, bind);
    }
    return true;
}

/* The descriptor is the one that was judged, wherever the path may lead by now. */
static void take_source(struct admission *admission, struct admitted_project *project,
                        enum baseline_source source)
{
    const char *subject = arena_format(admission->arena, "project %s", project->paths[source]);

    project->sources.directories[source] = fd_take(&admission->handles.sources.items[project->facts[source]]);
    LIST_PUSH(admission->arena, admission->verdict.decisions,
              (struct decision){"added", subject, "limits.scratch", "writes stay in the sandbox"});
}

bool project_populate(struct admission *admission, struct admitted_project *project, struct error *err)
{
    struct mount mount = {.destination = PROJECT_PLACE, .type = "overlay", .source = "project"};

    if (!project->paths[SOURCE_PROJECT] && project->baseline < 0)
        return true;
    for (enum baseline_source source = 0; source < BASELINE_SOURCES; source++)
        if (project->paths[source])
            take_source(admission, project, source);
    if (project->lacks_repository)
        LIST_PUSH(admission->arena, admission->verdict.decisions,
                  (struct decision){"kept", "path " PROJECT_PLACE "/.git", "mounts.mask",
                                    "git may not work, because the repository that this file names is not "
                                    "shown: it does not list the folder as a linked worktree"});
    if (project->baseline < 0 && (project->baseline = project_survey(admission, project, err)) < 0)
        return fail_within(err, "--workspace %s", project->paths[SOURCE_PROJECT]);
    mount_options_add(admission->arena, &mount.options, "nosuid,nodev");
    LIST_PUSH(admission->arena, admission->verdict.plan.sandbox.config.mounts, mount);
    return true;
}

void admitted_project_close(struct admitted_project *project)
{
    baseline_sources_close(&project->sources);
    fd_close(&project->baseline);
}
