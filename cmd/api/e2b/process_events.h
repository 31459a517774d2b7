/* A command's life as E2B's stream of events: its start, its output and its end. */
#pragma once

#include "cmd/api/e2b/rpc.h"

#define PROCESS_KEEPALIVE JSON_TEXT({"event" : {"keepalive" : {}}})

/* Sends ASK_RUN or ASK_ATTACH, and relays the warden's answer until the call is over. */
void stream_process_events(struct rpc *rpc, const struct session_request *question);
