/* A mount's options, sorted into what the kernel's descriptor-based mount calls take. */
#pragma once

#include "spec/schema.h"

#include <linux/mount.h>

/* MOUNT_ATTR_ bits to turn on and off, as mount_setattr takes them. */
struct mount_attributes {
    uint64_t set, clear;
};

/* MS_PRIVATE, MS_SLAVE, MS_SHARED or MS_UNBINDABLE, perhaps with MS_REC; 0 if none was asked for. */
struct propagation {
    int flags;
};

struct mount_options {
    bool bind;
    bool recursive;               /* the bind takes the mounts beneath its source along */
    bool copy_up;                 /* a tmpfs starts with what it covers */
    struct mount_attributes top;  /* the attributes of the mount itself */
    struct mount_attributes tree; /* the attributes of the mount and all beneath it; these override `top` */
    bool remount;                 /* changes the flags of the mount that is there */
    enum id_mapping_reach { MAP_NOTHING, MAP_TOP, MAP_TREE } id_mapping;
    struct propagation propagation;
    string_list data; /* for the file system: "size=1m", "newinstance" */
};

extern const struct name propagation_names[];
extern const struct schema mount_options_schema;

void mount_options_add(struct arena *arena, struct mount_options *options, const char *option);
string_list mount_options_list(struct arena *arena, const struct mount_options *options);

/* Lists the options that runcage handles itself, as opposed to passing them to the file system. */
string_list mount_options_known(struct arena *arena);

bool mount_is_read_only(const struct mount_options *options);

/* The value of the last "KEY=value" for the file system, or NULL. */
const char *mount_data_find(const struct mount_options *options, const char *key);
void mount_data_replace(struct arena *arena, struct mount_options *options, const char *key,
                        const char *value);
