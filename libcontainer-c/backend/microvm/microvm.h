/* The microVM back end: a proxy init whose machine is three jailed processes.
 *
 *     proxy init ── bridge ── QEMU ── virtiofsd ── the plan's tree
 *
 * QEMU runs the guest's kernel, whose init is the agent, and builds the container again with the native back
 * end. virtiofsd shows it the tree. The bridge is the first to read what the guest says, and stands in for
 * the agent on the host. */
#pragma once

#include "libcontainer-c/backend/proxy/proxy.h"

/* Indexes into the handles' `vm_files`, which this back end's `prepare` opens. VM_FILES_DEVICES is a detached
 * mount, and is there only with KVM. */
enum { VM_FILES_BRIDGE, VM_FILES_KERNEL, VM_FILES_INITRD, VM_FILES_DEVICES };

/* vm_files.c. Finds the programs and the guest's image. */
MUST_CHECK bool vm_files_gather(struct arena *arena, struct sandbox_plan *plan, const char *cache,
                                struct handles *handles, const char **version, struct error *err);

#define QEMUS_VIRTIOFSD "/usr/lib/qemu/virtiofsd"

/* These return the path of QEMU and of virtiofsd, or NULL if that program is not installed. */
const char *vm_files_qemu(void);
const char *vm_files_virtiofsd(void);

/* guest_plan.c */
const struct sandbox_spec *guest_plan_of(const struct setup *setup);

/* vmm.c: the command lines, and the descriptors that they name. */
enum { QEMU_LINK = 3, QEMU_FILES, QEMU_KERNEL, QEMU_INITRD, QEMU_DESCRIPTORS };
enum { VIRTIOFSD_LISTENER = 3, VIRTIOFSD_DESCRIPTORS };

string_list vmm_command(struct arena *arena, const struct sandbox_plan *plan);
string_list file_server_command(struct arena *arena);

/* jail.c */
#define JAIL_TREE "/tree"

/* The jailed processes. When one ends, those after it in this list end too. */
enum role { ROLE_VMM, ROLE_FILE_SERVER, ROLE_BRIDGE };

struct jailed {
    string_list command;
    const int *fds; /* `fds[N]` becomes descriptor N of the jailed process */
    size_t fd_count;
    enum role role;
};

/* Builds the root directory of which each jailed process gets a copy. Returns its descriptor, or -1. */
int jail_build(int stage, struct error *err);

/* Returns a pidfd, or -1. If the jail cannot be entered, the process says why on its stderr, and exits. */
int jail_start(const struct setup *setup, int jail, const struct jailed *jailed, struct error *err);

/* machine.c */
MUST_CHECK bool machine_start(const struct setup *setup, int stage, struct machine *machine,
                              struct error *err);
