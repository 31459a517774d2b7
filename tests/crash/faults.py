"""faults.py SEED COUNT: fails one system call or allocation of the start-up path with ENOMEM, on the native back end.

COUNT may be "all". If the workload runs all the same, it is held before its first instruction, and all that the
host can see of its confinement must be as it is when nothing fails. A bundle that is refused must never run."""
import collections
import errno
import functools
import glob
import os
import random
import re
import socket
import subprocess
import sys

from stage import Failure, Stage, chosen, chosen_calls, read, records, require, summary, write_bundle, write_policy

# The kernel cannot fail these, and nobody could go on without them.
INFALLIBLE = set("""arch_prctl brk close exit exit_group getegid geteuid getgid getpid getppid gettid getuid rseq
    restart_syscall rt_sigaction rt_sigprocmask rt_sigreturn set_robust_list set_tid_address umask""".split())
STATUS = ("Uid", "Gid", "Groups", "Cap", "NoNewPrivs", "Seccomp", "Umask", "SigBlk", "SigIgn", "Cpus_allowed")
LIMITS = """pids.max memory.max memory.swap.max memory.oom.group cpu.max memory.limit_in_bytes memory.memsw.limit_in_bytes
    memory.kmem.tcp.limit_in_bytes memory.swappiness cpu.cfs_quota_us cpu.cfs_period_us devices.list""".split()

# In every sample: where a failure is easily taken for an answer, or leaves two processes waiting for each other.
ALWAYS = [r"^run, (prctl [1-9]|setns \d+|mremap \d+|statfs \d+|write \d+) of process 0(\.1)?$", r"^run, landlock_create_ruleset",
          r"^create.*, read [2-9]\d of process 0$",
          r"^run, newfstatat 9\d of process 0$", r"^exec, pidfd_open",
          r"store, faccessat2", r"network, getsid", r"input, newfstatat", r"name, (readlink|sched_yield \d*[05]0 )"]
DATA = os.path.abspath("../data")
WORKLOAD = ["probe", "unix", "/data/socket"]


def is_live_workload(pid):
    return read(f"/proc/{pid}/cmdline").split("\0")[:-1] == WORKLOAD


def describe(stage, pid):
    """Lines that differ from run to run only if the confinement does."""
    proc = f"/proc/{pid}"
    lines = [line for line in read(f"{proc}/status").splitlines() if line.startswith(STATUS)]
    lines += read(f"{proc}/limits").splitlines() + read(f"{proc}/environ").split("\0")
    lines += [f"{name} {read(f'{proc}/{name}')}" for name in ("uid_map", "gid_map", "oom_score_adj")]
    lines += [f"leads its session: {os.getsid(pid) == pid}", f"in {os.readlink(f'{proc}/cwd')}"]
    lines += [f"descriptor {fd} is a {os.readlink(f'{proc}/fd/{fd}').split(':')[0]}" for fd in os.listdir(f"{proc}/fd")]
    for mount in read(f"{proc}/mountinfo").splitlines():
        words = mount.split()
        sizes = re.findall(r"(?:size|nr_inodes)=\w+", words[-1])
        lines.append(f"mount {words[4]} {words[5]} {words[words.index('-') + 1]} {sizes}")
    for kind in sorted(os.listdir(f"{proc}/ns")):
        lines.append(f"the host's {kind} namespace: {os.path.samefile(f'{proc}/ns/{kind}', f'/proc/self/ns/{kind}')}")
    lines += [f"sysfs shows {name}" for name in map(os.path.basename, glob.glob(f"{proc}/root/sys/class/net/*"))]
    lines += [f"cgroup {line}" for line in read(f"{proc}/cgroup").splitlines()]
    for folder in records()[0]["cgroup"]:
        lines += [f"{name} {read(path)}" for name in LIMITS for path in glob.glob(f"{folder['path']}/{name}")]
    lines += stage.ask("nsenter", f"--net={proc}/ns/net", "nft", "--stateless", "list", "ruleset").splitlines()
    lines += [f"record {event['event']}" for event in stage.new_events() if event["event"] in ("start", "exec")]

    # Without its /etc/passwd a workload gets /workspace for its home, which is no more than it had.
    lines = [line for line in lines if not line.startswith(("HOME=", "mount /root "))]
    unique = r"runcage-(c|once)-[-0-9a-f]+|[0-9a-f]{32}|\b1[89]\d{8}\b|\b2\d{9}\b"
    return collections.Counter(re.sub(unique, "ID", re.sub(r"[ \t]+", " ", line)) for line in lines)


class Scene:
    def __init__(self, stage, title, command, before=(), in_pod=False, refused=False):
        self.stage, self.title, self.before, self.in_pod, self.refused = stage, title, before, in_pod, refused
        self.command = ["env", f"LD_PRELOAD={os.path.abspath('../allocations.so')}", "runcage", *command]
        self.expected = None

    def act(self, call):
        """Returns the calls that were hit, whether the workload ran, and what was wrong with that."""
        seen = []

        def on_exec(pid):
            """A warden that has lost its watchdog kills the workload while it is held. Then it has not run."""
            try:
                found = is_live_workload(pid) and describe(self.stage, pid)
            except (Failure, OSError):
                if is_live_workload(pid):
                    raise
                return
            if found and is_live_workload(pid):
                seen.append(found)

        if self.before:
            self.stage.run("runcage", *self.before)
        status, calls = self.stage.sabotage(self.command, call, errno.ENOMEM, until="all", on_exec=on_exec)
        if not call:
            require(re.search("refused by|no workload is given", read(self.stage.output)) if self.refused else seen and status in (0, 1), f"it gave {status}")
            self.expected = seen[0] if seen and not self.refused else None
        wrongs = ["it ran" if self.refused else f"it ran without {list(self.expected - found)} and with {list(found - self.expected)}"
                  for found in seen if found != self.expected]
        if was_reached() and SHUTS_SOCKETS:
            wrongs.append("it reached a socket beneath a read-only bind")
        self.stage.run("runcage", "delete", "--force", "c")
        self.stage.run("runcage", "gc")
        self.stage.check_nothing_left(self.in_pod)
        return calls, bool(seen), wrongs

    @functools.cached_property
    def calls(self):
        """The first run fills the caches, and what comes before `env` has started runcage is not runcage's."""
        for _ in range(2):
            calls, _, wrongs = self.stage.play(f"{self.title}, unharmed", lambda: self.act(None))
            require(not wrongs, f"{self.title}, unharmed: {wrongs}")
        first = [i for i, call in enumerate(calls) if call.name == "open_tree"][0]
        first = [i for i, call in enumerate(calls[:first]) if call.name == "execve"][-1]
        return [call for call in calls[first + 1:] if call.name not in INFALLIBLE]


def was_reached():
    try:
        LISTENER.accept()[0].close()
        return True
    except BlockingIOError:
        return False


def bind(source, destination):
    return {"source": source, "destination": destination, "type": "bind", "options": ["rbind"]}


def ask_for_much(config):
    config["process"]["env"].append("API_TOKEN=made-up")
    config["mounts"] += [bind(DATA, "/data"), bind(os.path.abspath("../kubernetes.io~secret/token"), "/token")]
    config["linux"]["seccomp"] = {"defaultAction": "SCMP_ACT_ALLOW",
                                  "syscalls": [{"names": ["mkdirat"], "action": "SCMP_ACT_ERRNO"}]}


def make_scenes(stage):
    def bundle(name, args=WORKLOAD, in_pod=False, change=ask_for_much):
        return ["--bundle", write_bundle(name, args, in_pod, change), "c"]

    def refused(title, change):
        return Scene(stage, f"refusal of {title}", ["run", *bundle(title, change=change)], refused=True)

    def binding(path):
        return lambda config: config["mounts"].append(bind(os.path.abspath(path), "/data"))

    def joining(path):
        return lambda config: config["linux"]["namespaces"][-1].update(path=path)

    wired = ["--profile", "wired"]
    return [
        Scene(stage, "run", ["run", *bundle("own")]),
        Scene(stage, "create and start (wired in a pod)", [*wired, "run", "--detach", *bundle("pod", in_pod=True)], in_pod=True),
        Scene(stage, "exec", ["exec", "c", *WORKLOAD], before=["run", "--detach", *bundle("idle", ["sleep", "300"])]),
        Scene(stage, "once", ["once", "--rootfs", "rootfs", "--input", "config.json", "--", *WORKLOAD]),
        refused("a socket", binding(f"{DATA}/socket")),
        refused("a credential store", binding("../home")),
        refused("an engine's folder by another name", binding("../engine")),
        refused("a folder with a socket mounted in it", binding("../holder")),
        refused("the host's network", joining(f"/proc/{os.getpid()}/ns/net")),
        refused("a stranger's network", joining("/run/netns/stranger")),
        Scene(stage, "refusal of the policy as an input", refused=True,
              command=["once", "--rootfs", "rootfs", "--input", "/etc/runcage/policy.json", "--", *WORKLOAD]),
    ]


def main(seed, count):
    stage = Stage()
    write_policy()
    points = [(scene, call) for scene in chosen(make_scenes(stage)) for call in chosen_calls(scene)]
    tally, kinds = collections.Counter(), collections.Counter()
    always = [(scene, call) for scene, call in points if re.search("|".join(ALWAYS), f"{scene.title}, {call}")]
    for scene, call in reversed(points) if count == "all" else always + random.Random(seed).sample(points, int(count)):
        hit, ran, wrongs = stage.play(f"{scene.title}, {call}", functools.partial(scene.act, call))
        for wrong in wrongs:
            print(f"{scene.title}, {call}: {wrong}", file=sys.stderr, flush=True)
        if hit:
            tally["ran unconfined" if wrongs else "ran confined" if ran else "did not run"] += 1
            kinds["allocations" if hit[0].name == "sched_yield" else "system calls"] += 1
    stage.play("at the end", lambda: require(tally and "ran unconfined" not in tally, summary(tally) or "no call was hit"))
    stage.play("at the end", lambda: not stage.audited or stage.run("runcage", "audit", "verify"))
    print(f"{sum(tally.values())} faults of {len(points)}, seed {seed}\n{summary(kinds)}\n{summary(tally)}")


LISTENER = socket.socket(socket.AF_UNIX, socket.SOCK_STREAM | socket.SOCK_NONBLOCK)
LISTENER.bind(f"{DATA}/socket")
LISTENER.listen()
os.chmod(f"{DATA}/socket", 0o777)
subprocess.run(["mount", "--bind", f"{DATA}/socket", "../holder/socket"], check=True)
SHUTS_SOCKETS = int(subprocess.check_output(["rootfs/bin/probe", "landlock"])) >= 9
main(*sys.argv[1:])
