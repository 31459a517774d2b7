/* What the host has and lacks. Examining it changes nothing, and does not need root. */
#pragma once

#include "libcontainer-c/admission/admission.h"

struct host_fact {
    const char *name;
    const char *found;
    const char *remedy; /* NULL unless something is lacking */
    bool needed;        /* if the host lacks this feature, nothing runs under the profile */
};

typedef LIST(struct host_fact) host_facts;

/* admission_choose_profile must have been called on `rules`. */
host_facts host_examine(const struct admission *rules);

bool host_is_fit(host_facts facts);
