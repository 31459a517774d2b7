/* The protocol between `runcage check` and its probe, which is run as `probe FILE STEP...`.
 *
 * A step is "VERB NUMBER TEXT". After each step, the probe prints "INDEX VALUE NOTE". It only tries and
 * reports: the check does the judging. */
#pragma once

#define PROBE_PROGRAM "runcage-probe"

/* Everything that a sandbox must not find contains this text. It is short enough to be a process's name. */
#define MADE_UP "made-up-secret"

/* The one resolver that the probe asks, at an address that is reserved for documentation. */
#define SERVER_ADDRESS "192.0.2.1"
