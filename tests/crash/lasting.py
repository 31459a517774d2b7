"""lasting.py SEED COUNT: rounds in which SIGKILL strikes the service while clients make and use lasting sandboxes.

COUNT is of kills, which fall equally on the api program, the launcher, wardens and agents. Each round has a few."""
import collections
import glob
import http.client
import json
import os
import random
import struct
import sys
import threading
import time

from stage import BACKEND, Stage, descendants, kill, read, records, require, summary

PORT = 3000
LAYERS = "/var/lib/runcage/layers"
ROLES = ["api", "launcher", "warden", "agent"]
KILLS_PER_ROUND = 5
CLIENTS = 3
WEIGHTS = {"run": 4, "leave running": 2, "upload": 2, "download": 1, "pause": 2, "resume": 2, "destroy": 1}


class Client(threading.Thread):
    """Makes sandboxes and works in them, whatever fails. What it leaves behind is for the round to clear."""

    def __init__(self, key, seed, done):
        super().__init__()
        self.key, self.dice, self.done = key, random.Random(seed), done
        self.stopping = threading.Event()
        self.sandbox = None

    def call(self, method, path, body=b"", headers=None):
        connection = http.client.HTTPConnection("127.0.0.1", PORT, timeout=180)
        try:
            connection.request(method, path, body, headers or {"X-API-Key": self.key, "Content-Type": "application/json"})
            response = connection.getresponse()
            return response.status, response.read()
        finally:
            connection.close()

    def inside(self, method, path, body=b"", kind="application/octet-stream"):
        return self.call(method, path, body, {"E2b-Sandbox-Id": self.sandbox["sandboxID"], "E2b-Sandbox-Port": "49983",
                                              "X-Access-Token": self.sandbox["envdAccessToken"], "Content-Type": kind})

    def run_script(self, script):
        message = json.dumps({"process": {"cmd": "/bin/sh", "args": ["-c", script]}, "stdin": False}).encode()
        return self.inside("POST", "/process.Process/Start", struct.pack(">BI", 0, len(message)) + message,
                           "application/connect+json")

    def act(self, action):
        if action == "create":
            status, body = self.call("POST", "/v2/sandboxes", '{"templateID": "base", "timeout": 600}')
            self.sandbox = json.loads(body) if status == 201 else None
            return status
        path = f"/sandboxes/{self.sandbox['sandboxID']}"
        return {
            "run": lambda: self.run_script("mkdir -p a/b && echo made >a/b/file"),
            "leave running": lambda: self.run_script("sleep 600 >/dev/null 2>&1 &"),
            "upload": lambda: self.inside("POST", "/files?path=/tmp/sent", bytes(200000)),
            "download": lambda: self.inside("GET", "/files?path=/etc/passwd"),
            "pause": lambda: self.call("POST", f"{path}/pause", "{}"),
            "resume": lambda: self.call("POST", f"{path}/connect", '{"timeout": 600}'),
            "destroy": lambda: self.call("DELETE", path),
        }[action]()[0]

    def run(self):
        while not self.stopping.is_set():
            action = self.dice.choices(list(WEIGHTS), WEIGHTS.values())[0] if self.sandbox else "create"
            try:
                status = self.act(action)
            except TimeoutError:
                self.done.append(f"{action} hangs")
                return
            except (OSError, http.client.HTTPException):
                status = 0
            if 200 <= status < 300:
                self.done.append(action)
            else:
                self.stopping.wait(0.01)
            if status == 404 or (action, status) == ("destroy", 204):
                self.sandbox = None


class Service:
    def __init__(self, stage):
        self.stage, self.launcher = stage, None
        self.key = stage.ask("runcage", "key", "create", "--tenant", "crash").split()[0]

    def is_down(self):
        return self.launcher is None or self.launcher in self.stage.statuses

    def keep_up(self):
        """As a service manager would. A start fails while the last launcher's api program still has the port."""
        if self.is_down():
            self.launcher = self.stage.spawn("runcage", "serve", "--listen", f"127.0.0.1:{PORT}", "--socket", "/run/crash.sock",
                                             "--pool", "0")

    def victims(self, role):
        alive = descendants()
        if role == "launcher":
            return [self.launcher] if self.launcher in alive else []
        if role == "warden":
            return [record["warden"]["pid"] for record in records() if record["warden"]["pid"] in alive]

        # Off the host's kernel, the agent goes with the process that runs its own.
        names = ["runcage-api"] if role == "api" else ["runcage-agent", "gvisor_sentry", "exe", "qemu-system-x86"]
        return [pid for pid, name in alive.items() if name in names]

    def strike(self, role, luck):
        self.keep_up()
        victims = sorted(self.victims(role))
        return bool(victims) and kill(victims[int(luck * len(victims))])

    def stop(self):
        if not self.is_down():
            kill(self.launcher)
            self.stage.wait(self.launcher)
        self.launcher = None


def clear(stage):
    """A sandbox whose warden lives has lost nothing, so it has to be destroyed. One that was being made may appear late."""
    def all_wardens_gone():
        for sandbox in stage.ask("runcage", "sandbox", "list", "-q").split():
            stage.wait(stage.spawn("runcage", "sandbox", "destroy", sandbox))
        return not {"runcage", "runcage-launche", "runcage-api"} & set(descendants().values())

    stage.until(all_wardens_gone, "a warden will not go")
    stage.run("runcage", "gc")
    events = stage.check_nothing_left(in_pod=False)
    require(not (layers := glob.glob(f"{LAYERS}/*/*")), f"layers are left: {layers}")
    opened, closed = (collections.Counter(event["transfer"] for event in events if event["event"] == name)
                      for name in ("file", "file-end"))
    require(opened == closed, f"transfers without exactly one closing record: {(opened - closed) + (closed - opened)}")
    return [event["ending"] for event in events if event["event"] == "end"]


def play(service, dice, roles, actions):
    stage, done = service.stage, []
    clients = [Client(service.key, dice.random(), done) for _ in range(CLIENTS)]
    plans = [(role, dice.randrange(1, 8), dice.random() * 0.02, dice.random()) for role in roles]
    for client in clients:
        client.start()
    try:
        for role, more, delay, luck in plans:
            enough = len(done) + more
            stage.until(lambda: service.keep_up() or len(done) >= enough, "the clients get nowhere")
            time.sleep(delay)
            stage.until(lambda: service.strike(role, luck), f"there is no {role} to kill")
    finally:
        for client in clients:
            client.stopping.set()
    stage.until(lambda: not any(client.is_alive() for client in clients), "a request hangs")
    service.stop()
    actions.update(done)
    require(not any(action.endswith("hangs") for action in done), "a request hangs")
    return clear(stage)


def main(seed, count):
    stage, dice = Stage(), random.Random(seed)
    os.makedirs("/etc/runcage", exist_ok=True)
    with open("/etc/runcage/policy.json", "w") as file:
        json.dump({"version": 1, "audit": {"maxBytes": "none"},
                   "profiles": {"agent": {"backend": BACKEND, "microvm": {"accel": "tcg"}, "limits": {"memory": "512MiB"}}}}, file)
    service = stage.play("at the start", lambda: Service(stage))
    roles = [ROLES[turn % len(ROLES)] for turn in range(int(count))]
    dice.shuffle(roles)
    actions, endings = collections.Counter(), collections.Counter()
    for first in range(0, len(roles), KILLS_PER_ROUND):
        some = roles[first:first + KILLS_PER_ROUND]
        endings.update(stage.play(f"seed {seed}, kills from {first + 1}, {some}", lambda: play(service, dice, some, actions)))
    stage.play("at the end", lambda: stage.run("runcage", "audit", "verify"))
    stage.play("at the end", lambda: require(endings.total() >= actions["create"] > 0, "a sandbox has no receipt"))
    print(f"{count} kills on {BACKEND}, seed {seed}\nvictims: {summary(collections.Counter(roles))}")
    print(f"requests that succeeded: {summary(actions)}\nendings: {summary(endings)}")


main(*sys.argv[1:])
