/* What `runcage check` and its probe agree on.
 *
 *     probe FILE STEP...
 *
 * A step is "VERB NUMBER TEXT". After each, the probe prints "INDEX VALUE NOTE". It tries and reports, and
 * judges nothing. */
#pragma once

#define PROBE_PROGRAM "runcage-probe"

/* In everything that a sandbox must not find. It fits a process's name. */
#define MADE_UP "made-up-secret"

/* The one resolver that the probe asks, at an address that is reserved for documentation. */
#define SERVER_ADDRESS "192.0.2.1"
