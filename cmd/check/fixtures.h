/* The files, device and process that the probe tries to reach, all with made-up secrets. The servers are in
 * servers.h. */
#pragma once

#include "cmd/check/stage.h"

#include <sys/types.h>

/* Within the stage's files. */
#define ROOTFS "rootfs"
#define HIDDEN_FILE "hidden/file"
#define SHARED_DIRECTORY "shared"
#define MASKED_FILE ".env" /* these two are in the shared directory */
#define SHARED_NODE "null"
#define CREDENTIAL_STORE "home/.aws"
#define TOKEN_VOLUME "kubernetes.io~projected/kube-api-access"
#define SECRET_FILE "secret" /* in each of the two directories above */
#define GRANTED_FILE "hidden/granted"
#define TERMINAL "terminals/0"

/* Within the rootfs. */
#define PROBE_PATH "/probe"
#define JOB_PATH "/job.txt"
#define ALLOWED_HELLO "/allowed.hello"
#define DENIED_HELLO "/denied.hello"

#define JOB_TEXT "The receipt must have this file's hash, as code and as an artifact.\n"

struct fixtures {
    pid_t process; /* of the host's, with a made-up secret for a name; 0 until there is one */
    int terminal;  /* the master; what is written to the device arrives here */
    int secret;    /* a descriptor for the runtime to inherit */
};

MUST_CHECK bool fixtures_make(const struct stage *stage, struct fixtures *fixtures, struct error *err);
void fixtures_end_process(const struct fixtures *fixtures);
