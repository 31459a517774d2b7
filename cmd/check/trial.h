/* A trial is one sandbox, run as `runcage run` would run it, in which the probe takes some steps. */
#pragma once

#include "cmd/check/check.h"
#include "libcontainer-c/linux/cgroup.h"

struct step {
    struct step *next;
    enum property property; /* is not tested unless the probe answers */
    const char *breach;     /* what a value other than 0 means; NULL if it means nothing by itself */
    const char *grant;      /* the policy key that allows that; NULL if none does */

    bool answered;
    uint64_t value;
    const char *note;
};

struct trial {
    struct check *check;
    const char *name;
    const char *purpose; /* for the line of progress */
    const struct admission *rules;
    bool linked; /* to the servers */
    struct step *steps, *last_step;
    pair_list annotations;

    const char *id;
    string_list args;
    int warden; /* a pidfd; -1 unless it is running */
    int input, streams[2];
    struct line {
        char text[1024];
        size_t length;
    } lines[2];
    uint64_t output_bytes;
    const char *trouble;        /* why it stopped early, as far as is known; may be NULL */
    const struct json *receipt; /* once it has ended; NULL if it left none */
};

struct trial *trial_new(struct check *check, const char *name, const char *purpose);
struct step *trial_add(struct trial *trial, enum property property, const char *verb, uint64_t number,
                       const char *text);

/* Lowers a limit by annotation, unless the profile's is as low. Returns what should then be in force. */
uint64_t trial_lower(struct trial *trial, enum limit limit, uint64_t most);

/* A trial that cannot start has ended, with its trouble. */
void trial_start(struct trial *trial);

/* These serve the servers meanwhile, and give up when the sandbox ends or the check is interrupted. */
bool trial_await(struct trial *trial, const struct step *step);
bool trial_linger(struct trial *trial, int64_t ms);

bool trial_is_running(const struct trial *trial);

/* Of a sandbox that is running. */
MUST_CHECK bool trial_locate(const struct trial *trial, struct cgroup *cgroup, int64_t *pid);

/* The first lets the probe finish, and the second does not. Each leaves no container. */
void trial_finish(struct trial *trial);
void trial_stop(struct trial *trial);

/* Why a step has no answer. */
const char *trial_excuse(const struct trial *trial);

/* Notes the breaches that the probe has reported, and the steps that it has not answered. */
void trial_judge(const struct trial *trial);
