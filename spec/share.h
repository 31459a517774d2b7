/* Shows a sandbox its share of the host as if it were the whole machine. Many programs size their heaps and
 * thread pools by the machine, and would exceed their limits if they saw all of the host. */
#pragma once

#include "base/arena.h"
#include "base/number.h"

/* Each is 0 where there is no limit. */
struct share {
    uint64_t memory; /* in bytes */
    uint32_t cpus;   /* the CPU limit, rounded up */
};

typedef LIST(unsigned) cpu_list;

/* Chooses `count` of the allowed CPUs, or all of them if there are too few. Successive values of `turn`
 * choose different CPUs, which spreads sandboxes over the host. */
cpu_list share_choose_cpus(struct arena *arena, const struct bit_set *allowed, uint32_t count, uint32_t turn);

/* The contents of /proc/meminfo, /proc/cpuinfo, /proc/stat and /sys/devices/system/cpu/online for a machine
 * of that size. `model` is the start of the host's /proc/cpuinfo. */
const char *share_meminfo(struct arena *arena, uint64_t memory);
const char *share_cpuinfo(struct arena *arena, cpu_list cpus, const char *model);
const char *share_stat(struct arena *arena, cpu_list cpus, int64_t boot_time);
const char *share_online(struct arena *arena, cpu_list cpus);
