/* The files, device and process that the probe tries to reach, all with made-up secrets. The servers are in
 * servers.h. */
#pragma once

#include "cmd/check/stage.h"

#include <sys/types.h>

/* Within the stage's files. */
#define ROOTFS "rootfs"
#define HIDDEN_FILE "hidden/file"
#define SHARED_DIRECTORY "shared"
#define MASKED_FILE ".env" /* MASKED_FILE and SHARED_NODE are in SHARED_DIRECTORY */
#define SHARED_NODE "null"
#define CREDENTIAL_STORE "home/.aws"
#define TOKEN_VOLUME "kubernetes.io~projected/kube-api-access"
#define SECRET_FILE "secret" /* in both CREDENTIAL_STORE and TOKEN_VOLUME */
#define GRANTED_FILE "hidden/granted"
#define TERMINAL "terminals/0"

/* Within the rootfs. */
#define PROBE_PATH "/probe"
#define JOB_PATH "/job.txt"
#define ALLOWED_HELLO "/allowed.hello"
#define DENIED_HELLO "/denied.hello"

#define JOB_TEXT "The receipt must have this file's hash, as code and as an artifact.\n"

struct fixtures {
    pid_t process; /* a process on the host, with a made-up secret for a name; 0 until it is started */
    int terminal;  /* the master side of TERMINAL, where anything written to that device arrives */
    int secret;    /* a descriptor for the runtime to inherit */
};

MUST_CHECK bool fixtures_make(const struct stage *stage, struct fixtures *fixtures, struct error *err);
void fixtures_end_process(const struct fixtures *fixtures);
