/* What a request to the service may ask of its sandbox's network, which is only to have less of it. */
#pragma once

#include "spec/profile.h"

enum { MAX_NARROWING_ITEMS = 256 };

/* Sets the network's `allow_out` and `deny_out`. On failure, `refused` says whether the request is well
 * formed, and names something that the profile does not allow. */
MUST_CHECK bool profile_narrow_network(struct profile *profile, string_list allow_out, string_list deny_out,
                                       bool *refused, struct error *err);
