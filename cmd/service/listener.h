/* The socket that clients connect to: made here, or handed over by systemd. */
#pragma once

#include "cmd/service/service.h"

/* Non-blocking, and in a place that no base shows; or -1. */
int listener_open(const struct service *service, struct error *err);
