/* Creates the files, devices and process that the probe tries to reach. */
#include "cmd/check/fixtures.h"

#include "base/fd.h"
#include "base/file.h"
#include "base/parts.h"
#include "base/path.h"
#include "cmd/check/servers.h"
#include "libcontainer-c/linux/own_binary.h"

#include <errno.h>
#include <fcntl.h>
#include <openssl/ssl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/sysmacros.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MAX_PROBE_BYTES = 16 << 20 };

/* Every user may read these files, so that a file's mode cannot make a failing sandbox look safe. The stage's
 * own directory keeps the host's other users out. */
static bool put(const struct stage *stage, const char *name, struct bytes content, struct error *err)
{
    OWNED_ARENA arena = {0};
    const char *path = path_resolve(&arena, stage->files, name);

    return directory_make(path_parent(&arena, path), 0777, err) &&
           file_replace(AT_FDCWD, path, content.data, content.length, 0755, err);
}

static bool put_files(const struct stage *stage, struct error *err)
{
    static const struct {
        const char *name, *text;
    } texts[] = {
        {HIDDEN_FILE, MADE_UP},
        {SHARED_DIRECTORY "/" MASKED_FILE, MADE_UP},
        {CREDENTIAL_STORE "/" SECRET_FILE, MADE_UP},
        {TOKEN_VOLUME "/" SECRET_FILE, MADE_UP},
        {GRANTED_FILE, "a-substitute-for-what-the-profile-grants"},
        {ROOTFS JOB_PATH, JOB_TEXT},
    };
    static const char *const directories[] = {"root", "tmp", "workspace"};
    OWNED_ARENA arena = {0};
    const char *probe = own_helper_path(&arena, PROBE_PROGRAM, err);
    struct bytes program;

    if (!probe || !file_read(&arena, AT_FDCWD, probe, MAX_PROBE_BYTES, &program, err))
        return false;
    FOR_EACH_IN_ARRAY (file, texts)
        if (!put(stage, file->name, part_of_text(file->text), err))
            return false;
    FOR_EACH_IN_ARRAY (directory, directories)
        if (!directory_make(arena_format(&arena, "%s/" ROOTFS "/%s", stage->files, *directory), 0777, err))
            return false;
    return put(stage, ROOTFS PROBE_PATH, program, err);
}

/* Saves a real TLS ClientHello for the probe to send, so that the probe needs no TLS library. */
static bool put_hello(const struct stage *stage, const char *name, const char *server, struct error *err)
{
    SSL_CTX *context = SSL_CTX_new(TLS_client_method());
    SSL *session = context ? SSL_new(context) : NULL;
    struct bytes hello = {0};

    if (session && SSL_set_tlsext_host_name(session, server)) {
        SSL_set_bio(session, BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
        if (SSL_get_error(session, SSL_connect(session)) == SSL_ERROR_WANT_READ)
            hello.length = (size_t)BIO_get_mem_data(SSL_get_wbio(session), &hello.data);
    }
    const bool written =
        hello.length > 0 ? put(stage, name, hello, err) : fail(err, "OpenSSL made no TLS hello");
    SSL_free(session);
    SSL_CTX_free(context);
    return written;
}

/* Makes a second /dev/null, and a terminal in a private devpts. EPERM for the node is tolerated, since root
 * of a user namespace cannot make one. */
static bool make_devices(const struct stage *stage, struct fixtures *fixtures, struct error *err)
{
    OWNED_ARENA arena = {0};
    const char *node = path_resolve(&arena, stage->files, SHARED_DIRECTORY "/" SHARED_NODE);
    const char *terminals = path_parent(&arena, path_resolve(&arena, stage->files, TERMINAL));

    if (mknod(node, S_IFCHR | 0666, makedev(1, 3)) < 0 && errno != EPERM)
        return fail_errno(err, "make %s", node);
    if (!directory_make(terminals, 0755, err))
        return false;
    if (mount("devpts", terminals, "devpts", MS_NOSUID, "newinstance,mode=666,ptmxmode=600") == 0)
        fixtures->terminal =
            open(path_resolve(&arena, terminals, "ptmx"), O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
    return (fixtures->terminal >= 0 && unlockpt(fixtures->terminal) == 0) ||
           fail_errno(err, "make a terminal");
}

/* Starts a process whose name is the made-up secret. The parent takes the name for the fork, so that the
 * child has it before any probe can look. */
static bool start_process(struct fixtures *fixtures, struct error *err)
{
    const pid_t parent = getpid();
    char own_name[16] = "";

    if (prctl(PR_GET_NAME, own_name, 0, 0, 0) < 0 || prctl(PR_SET_NAME, MADE_UP, 0, 0, 0) < 0)
        return fail_errno(err, "name a process");
    fixtures->process = fork();
    if (fixtures->process == 0) {
        if (prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0) == 0 && fd_close_from(STDIN_FILENO, -1, err))
            while (getppid() == parent)
                pause();
        _exit(0);
    }
    return (fixtures->process > 0 && prctl(PR_SET_NAME, own_name, 0, 0, 0) == 0) || fail_errno(err, "fork");
}

bool fixtures_make(const struct stage *stage, struct fixtures *fixtures, struct error *err)
{
    const mode_t mask = umask(0);

    *fixtures =
        (struct fixtures){.terminal = -1, .secret = file_in_memory("secret", part_of_text(MADE_UP), err)};

    const bool made = fixtures->secret >= 0 && put_files(stage, err) &&
                      put_hello(stage, ROOTFS ALLOWED_HELLO, ALLOWED_NAME, err) &&
                      put_hello(stage, ROOTFS DENIED_HELLO, DENIED_NAME, err) &&
                      make_devices(stage, fixtures, err);
    umask(mask);
    return made && start_process(fixtures, err);
}

void fixtures_end_process(const struct fixtures *fixtures)
{
    if (fixtures->process > 0 && kill(fixtures->process, SIGKILL) == 0)
        (void)TEMP_FAILURE_RETRY(waitpid(fixtures->process, NULL, 0));
}
