"""What kills.py and faults.py share: an engine that reaps, the saboteur, and the check that nothing is left.

They run in a test's bundle, inside tests/host.sh. This process is a subreaper, so every process that a
round makes descends from it, on any back end."""
import collections
import ctypes
import functools
import glob
import json
import os
import re
import select
import shutil
import signal
import socket
import subprocess
import time

if subprocess.call(os.path.join(os.path.dirname(__file__), "../guard.sh")):
    raise SystemExit(1)

AUDIT = "/var/log/runcage/audit.jsonl"
STORE = "/run/runcage"
POD = "/run/netns/pod"
BACKEND = os.environ.get("BACKEND") or "native"
SABOTEUR = os.path.join(os.path.dirname(shutil.which("runcage")), "tools", "saboteur")
PATIENCE = 60 if BACKEND == "native" else 180
PR_SET_CHILD_SUBREAPER = 36


class Call(collections.namedtuple("Call", "process number turn")):
    @property
    def name(self):
        return call_name(self.number)

    def __repr__(self):
        return f"{self.name} {self.turn} of process {self.process}"


class Failure(Exception):
    pass


def require(condition, complaint):
    if not condition:
        raise Failure(complaint)


def read(path):
    """Empty if it has gone."""
    try:
        with open(path, errors="replace") as file:
            return file.read()
    except OSError:
        return ""


@functools.cache
def call_name(number):
    resolve = ctypes.CDLL("libseccomp.so.2").seccomp_syscall_resolve_num_arch
    resolve.restype = ctypes.c_char_p
    return (resolve(0, int(number)) or number.encode()).decode()


def descendants():
    """The living ones' names, by pid."""
    table = {}
    for pid in filter(str.isdigit, os.listdir("/proc")):
        name, _, rest = read(f"/proc/{pid}/stat").partition("(")[2].rpartition(") ")
        if rest:
            table[int(pid)] = (name, rest.split()[0], int(rest.split()[1]))

    def descends(pid):
        return pid in table and (table[pid][2] == os.getpid() or descends(table[pid][2]))

    return {pid: name for pid, (name, state, _) in table.items() if state != "Z" and descends(pid)}


def whereabouts():
    return {pid: f"{name} in {read(f'/proc/{pid}/wchan')}" for pid, name in descendants().items()}


def records():
    texts = (read(path) for path in glob.glob(f"{STORE}/*/state.json"))
    return [json.loads(text) for text in texts if text]


def cgroups():
    return {folder for folder, _, _ in os.walk("/sys/fs/cgroup")}


class Stage:
    def __init__(self):
        require(ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == 0, "cannot be a subreaper")
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGCHLD])
        self.statuses = {}
        self.output = os.path.abspath("../output")
        self.audited = 0
        self.run("ip", "netns", "add", "pod")
        self.before = self.cgroups_and_mounts()

    def spawn(self, *command, channel=None, output=None):
        actions = [(os.POSIX_SPAWN_OPEN, 0, "/dev/null", os.O_RDONLY, 0),
                   (os.POSIX_SPAWN_OPEN, 1, output or self.output, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600),
                   (os.POSIX_SPAWN_DUP2, 1, 2)]
        if channel:
            actions.append((os.POSIX_SPAWN_DUP2, channel.fileno(), 3))
        return os.posix_spawnp(command[0], command, os.environ, file_actions=actions, setsid=True, setsigmask=(),
                               setsigdef=[signal.SIGPIPE, signal.SIGXFSZ])

    def reap(self):
        """Returns whether any child is left."""
        try:
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                self.statuses[ended[0]] = os.waitstatus_to_exitcode(ended[1])
            return True
        except ChildProcessError:
            return False

    def until(self, condition, complaint):
        deadline = time.monotonic() + PATIENCE
        while True:
            self.reap()
            if condition():
                return
            if time.monotonic() >= deadline:
                raise Failure(f"{complaint}; alive: {whereabouts()}")
            signal.sigtimedwait([signal.SIGCHLD], 0.005)

    def wait(self, pid):
        self.until(lambda: pid in self.statuses, "the command hangs")
        return self.statuses.pop(pid)

    def run(self, *command):
        status = self.wait(self.spawn(*command))
        require(status == 0, f"{' '.join(command)} gave {status}")

    def ask(self, *command):
        answer = f"{self.output}.answer"
        status = self.wait(self.spawn(*command, output=answer))
        text = read(answer)
        os.unlink(answer)
        require(status == 0, f"{' '.join(command)} gave {status}: {text}")
        return text

    def sabotage(self, command, target, harm, until="command", warden=0, on_exec=lambda pid: None):
        """Returns the status, and the calls that were hit. With no target, those are all, and none is harmed."""
        ours, theirs = socket.socketpair()
        pid = self.spawn(SABOTEUR, until, str(warden), *(target or ("-", "0", "0")), str(harm), *command, channel=theirs)
        theirs.close()
        deadline, calls, pending = time.monotonic() + PATIENCE, [], ""
        with ours:
            while True:
                if time.monotonic() >= deadline:
                    raise Failure(f"the command hangs after {calls[-1:]}; alive: {whereabouts()}")
                self.reap()
                if not select.select([ours], [], [], 0.01)[0]:
                    continue
                if not (more := ours.recv(65536).decode()):
                    break
                *lines, pending = (pending + more).split("\n")
                for kind, *words in map(str.split, lines):
                    if kind == "exec":
                        on_exec(int(words[0]))
                        ours.send(b".")
                    else:
                        calls.append(Call(*words))
        status = self.wait(pid)
        require(status != 125, "the saboteur broke down")
        return status, calls

    @staticmethod
    def cgroups_and_mounts():
        return cgroups() | set(read("/proc/self/mountinfo").splitlines())

    def new_lines(self):
        if not os.path.exists(AUDIT):
            return []
        with open(AUDIT, "rb") as log:
            log.seek(self.audited)
            return log.readlines()

    def new_events(self):
        return [json.loads(line) for line in self.new_lines()]

    def check_records(self):
        events = self.new_events()
        self.audited += sum(map(len, self.new_lines()))
        seen = collections.Counter((event["event"], event.get("exec") or event.get("execution")) for event in events)
        for (event, name), count in seen.items():
            closing = {"start": "end", "exec": "exec-end"}.get(event)
            require(not closing or seen[closing, name] == 1, f"{event} {name} has {seen[closing, name]} {closing} records")
            require(event not in ("start", "end", "exec", "exec-end") or count == 1, f"{count} {event} records of {name}")
        return events

    def check_nothing_left(self, in_pod):
        """Returns the round's audit records."""
        self.until(lambda: not self.reap(), "processes are left")
        self.statuses.clear()
        require(not (state := glob.glob(f"{STORE}/*")), f"state is left: {state}")
        require(not (left := self.cgroups_and_mounts() - self.before), f"cgroups or mounts are left: {left}")
        if os.path.exists("/run/runcage-ids"):
            ids = os.stat("/run/runcage-ids")
            require(f" {os.major(ids.st_dev):02x}:{os.minor(ids.st_dev):02x}:{ids.st_ino} " not in read("/proc/locks"),
                    "an ID range is still claimed")
        if in_pod:
            seal = self.ask("nsenter", f"--net={POD}", "sh", "-c", "nft list tables && ip -4 route show table all default")
            require(not seal, f"the seal is left: {seal}")
        return self.check_records()

    def play(self, title, scene):
        """One round. A failure names it, and shows what its commands printed."""
        with open(self.output, "w"):
            pass
        try:
            return scene()
        except Failure as failure:
            for pid in descendants():
                kill(pid)
            raise SystemExit(f"{title}: {failure}\n{read(self.output)}") from None


def kill(pid):
    try:
        os.kill(pid, signal.SIGKILL)
        return True
    except ProcessLookupError:
        return False


def write_policy():
    """The profile "wired" adds a gateway, its supervisor and an ID range. The log stays one file."""
    os.makedirs("/etc/runcage", exist_ok=True)
    with open("/etc/runcage/policy.json", "w") as file:
        json.dump({"version": 1, "audit": {"maxBytes": "none"},
                   "profiles": {"default": {"backend": BACKEND, "microvm": {"accel": "tcg"}, "limits": {"wallTime": "10m"}},
                                "wired": {"identity": "unique", "network": {"allow": ["web.test:80"]}}}}, file)


def write_bundle(name, args, in_pod=False, change=lambda config: None):
    config = json.loads(read("config.json"))
    config["root"]["path"] = os.path.abspath("rootfs")
    config["process"]["args"] = args
    for namespace in config["linux"]["namespaces"]:
        if in_pod and namespace["type"] == "network":
            namespace["path"] = POD
    change(config)
    os.makedirs(f"../{name}", exist_ok=True)
    with open(f"../{name}/config.json", "w") as file:
        json.dump(config, file)
    return os.path.abspath(f"../{name}")


def chosen(scenes):
    return [scene for scene in scenes if re.search(os.environ.get("CRASH_SCENE", ""), scene.title)]


def chosen_calls(scene):
    return [call for call in scene.calls if re.search(os.environ.get("CRASH_CALL", ""), str(call))]


def summary(counter):
    return ", ".join(f"{name} {count}" for name, count in sorted(counter.items()))
