/* Compiles device rules into a small eBPF program, which is how cgroup v2 controls access to devices. */
#include "libcontainer-c/linux/cgroup_files.h"

#include "base/fd.h"

#include <fcntl.h>
#include <linux/bpf.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

typedef LIST(struct bpf_insn) program;

enum { RESULT = BPF_REG_0, REQUEST = BPF_REG_1, TYPE, ACCESS, MAJOR, MINOR };

#define INSTRUCTION(operation, to, from, offset, value) \
    ((struct bpf_insn){                                 \
        .code = (operation), .dst_reg = (to), .src_reg = (from), .off = (offset), .imm = (int32_t)(value)})
#define LOAD(to, member) \
    INSTRUCTION(BPF_LDX | BPF_MEM | BPF_W, to, REQUEST, offsetof(struct bpf_cgroup_dev_ctx, member), 0)
#define COMPUTE(operation, to, value) INSTRUCTION(BPF_ALU | (operation) | BPF_K, to, 0, 0, value)
#define COPY(to, from) INSTRUCTION(BPF_ALU | BPF_MOV | BPF_X, to, from, 0, 0)
#define SKIP_RULE_IF(test, subject, value) INSTRUCTION(BPF_JMP | (test) | BPF_K, subject, 0, 0, value)
#define EXIT INSTRUCTION(BPF_JMP | BPF_EXIT, 0, 0, 0, 0)

static int access_bits(const char *access)
{
    return (strchr(access, 'r') ? BPF_DEVCG_ACC_READ : 0) | (strchr(access, 'w') ? BPF_DEVCG_ACC_WRITE : 0) |
           (strchr(access, 'm') ? BPF_DEVCG_ACC_MKNOD : 0);
}

/* Emits one rule, and returns whether it can fail to match. Nothing may follow a rule that always matches,
 * because the verifier rejects unreachable code. */
static bool emit_rule(struct arena *arena, program *code, const struct device_rule *rule)
{
    const size_t start = code->count;
    const int access = access_bits(rule->access);

    if (rule->type != 0)
        LIST_PUSH(
            arena, *code,
            SKIP_RULE_IF(BPF_JNE, TYPE, rule->type == S_IFCHR ? BPF_DEVCG_DEV_CHAR : BPF_DEVCG_DEV_BLOCK));
    if (rule->major.set)
        LIST_PUSH(arena, *code, SKIP_RULE_IF(BPF_JNE, MAJOR, rule->major.value));
    if (rule->minor.set)
        LIST_PUSH(arena, *code, SKIP_RULE_IF(BPF_JNE, MINOR, rule->minor.value));

    /* A rule that allows must cover every kind of access requested. A rule that denies needs to cover only
     * one. */
    if (access != access_bits("rwm")) {
        LIST_PUSH(arena, *code, COPY(RESULT, ACCESS));
        LIST_PUSH(arena, *code, COMPUTE(BPF_AND, RESULT, rule->allow ? ~access : access));
        LIST_PUSH(arena, *code, SKIP_RULE_IF(rule->allow ? BPF_JNE : BPF_JEQ, RESULT, 0));
    }
    const size_t tests_end = code->count;
    LIST_PUSH(arena, *code, COMPUTE(BPF_MOV, RESULT, rule->allow));
    LIST_PUSH(arena, *code, EXIT);
    for (size_t i = start; i < tests_end; i++)
        if (BPF_CLASS(code->items[i].code) == BPF_JMP)
            code->items[i].off = (int16_t)(code->count - i - 1);
    return tests_end > start;
}

static program build(struct arena *arena, device_rule_list rules)
{
    const struct bpf_insn unpack[] = {
        LOAD(TYPE, access_type),      COPY(ACCESS, TYPE), COMPUTE(BPF_AND, TYPE, 0xffff),
        COMPUTE(BPF_RSH, ACCESS, 16), LOAD(MAJOR, major), LOAD(MINOR, minor),
    };
    program code = {0};

    FOR_EACH_IN_ARRAY (instruction, unpack)
        LIST_PUSH(arena, code, *instruction);

    /* A later rule overrides an earlier one, so the last is tried first. */
    for (size_t i = rules.count; i > 0; i--)
        if (!emit_rule(arena, &code, &rules.items[i - 1]))
            return code;
    emit_rule(arena, &code, &(struct device_rule){.allow = false, .access = "rwm"});
    return code;
}

bool cgroup_v2_filter_devices(const char *path, device_rule_list rules, struct error *err)
{
    OWNED_ARENA arena = {0};
    const program code = build(&arena, rules);
    union bpf_attr request;

    memset(&request, 0, sizeof request);
    request.prog_type = BPF_PROG_TYPE_CGROUP_DEVICE;
    request.insns = (uintptr_t)code.items;
    request.insn_cnt = (uint32_t)code.count;
    request.license = (uintptr_t) "Apache-2.0";

    OWNED_FD filter = (int)syscall(SYS_bpf, BPF_PROG_LOAD, &request, sizeof request);
    OWNED_FD directory = filter < 0 ? -1 : open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (directory < 0)
        return fail_errno(err, "load the device filter for %s", path);

    memset(&request, 0, sizeof request);
    request.target_fd = (uint32_t)directory;
    request.attach_bpf_fd = (uint32_t)filter;
    request.attach_type = BPF_CGROUP_DEVICE;
    request.attach_flags = BPF_F_ALLOW_MULTI;
    return syscall(SYS_bpf, BPF_PROG_ATTACH, &request, sizeof request) == 0 ||
           fail_errno(err, "attach the device filter to %s", path);
}
