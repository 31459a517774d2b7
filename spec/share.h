/* A sandbox's share of the host, as programs are told it. Many size their heaps and their pools of threads by
 * the machine, and would pass the caps if they saw all of it. */
#pragma once

#include "base/arena.h"
#include "base/number.h"

/* Each is 0 where there is no limit. */
struct share {
    uint64_t memory; /* in bytes */
    uint32_t cpus;   /* the CPU limit, rounded up */
};

typedef LIST(unsigned) cpu_list;

/* `count` of the allowed CPUs, or all if there are no more. Successive turns get different ones. */
cpu_list share_choose_cpus(struct arena *arena, const struct bit_set *allowed, uint32_t count, uint32_t turn);

/* What the kernel's files would hold on a machine of that size. `model` is the start of a real
 * /proc/cpuinfo. */
const char *share_meminfo(struct arena *arena, uint64_t memory);
const char *share_cpuinfo(struct arena *arena, cpu_list cpus, const char *model);
const char *share_stat(struct arena *arena, cpu_list cpus, int64_t boot_time);
const char *share_online(struct arena *arena, cpu_list cpus);
