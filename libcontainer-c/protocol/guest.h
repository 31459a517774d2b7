/* Where the agent finds what the host has prepared for it, inside gVisor or a microVM. */
#pragma once

#include "libcontainer-c/protocol/frames.h"

/* Where runsc shows the agent its own program, and the plan's /dev. Both places are hidden once the plan's
 * /dev is mounted at /dev. */
#define GUEST_AGENT_PLACE "/dev/" AGENT_PROGRAM
#define GUEST_DEV_PLACE "/dev/runcage-dev"

/* The name of a microVM's virtiofs device. */
#define TREE_TAG "tree"

#define RESOLVER_PLACE "/etc/resolv.conf"

/* A range that is never routed. The router's address stands for the sealed namespace's loopback. */
#define GUEST_NETWORK "192.0.0.0/24"
#define GUEST_NETMASK "255.255.255.0"
#define GUEST_ROUTER "192.0.0.2"
#define GUEST_ADDRESS "192.0.0.15"

/* The bridge is the agent's program on the host's end of a microVM's serial line. These are its name in `ps`,
 * its descriptors beside the control link on stdin, and its exit status for a guest that broke the protocol.
 */
#define BRIDGE_NAME "runcage-bridge"
enum { BRIDGE_LINK = 3, BRIDGE_BINARY, BRIDGE_DESCRIPTORS };
enum { BRIDGE_PROTOCOL_ERROR = 2 };
