"""kills.py moments|steps SEED COUNT: rounds in which SIGKILL strikes during a verb.

moments: at a random time, at a victim chosen by its role. COUNT is of rounds that found their victim.
steps:   as one of runcage's own processes is about to make a system call. COUNT may be "all"."""
import collections
import functools
import random
import signal
import sys
import time

from stage import BACKEND, Stage, chosen, chosen_calls, descendants, kill, read, records, require, summary, write_bundle, write_policy

VERBS = ["create", "start", "run", "exec", "exec --detach", "delete", "once"]
SETTINGS = ["default", "wired", "wired in a pod"]
ROLES = ["runtime", "group", "warden", "tether", "keeper", "gateway", "all of runcage", "any"]


class Scene:
    """One verb in one setting. The workload wakes the gateway, and clears its parent-death signal."""

    def __init__(self, stage, verb, setting):
        self.stage, self.verb, self.title = stage, verb, f"{verb} ({setting})"
        self.in_pod, self.wired = "pod" in setting, "wired" in setting
        self.runcage = ["runcage", "--profile", setting.split()[0]]
        lookup = "nslookup -type=a other.test 127.0.0.1; " if self.wired else ""
        workload = ["sh", "-c", f"{lookup}exec probe outlive {0 if verb in ('run', 'once') else 300}"]
        bundle = write_bundle(f"{verb} {setting}", workload, self.in_pod)
        self.create = ["create", "--bundle", bundle, "c"]
        self.command = self.runcage + {
            "create": self.create,
            "start": ["start", "c"],
            "run": ["run", "--bundle", bundle, "c"],
            "exec": ["exec", "c", "probe", "outlive", "0"],
            "exec --detach": ["exec", "--detach", "c", "probe", "outlive", "300"],
            "delete": ["delete", "--force", "c"],
            "once": ["once", "--rootfs", "rootfs", "--", *workload],
        }[verb]

    def prepare(self):
        """Returns the warden's pid, or 0 if the verb is to make one."""
        if self.verb in ("create", "run", "once"):
            return 0
        self.stage.run(*self.runcage, *self.create)
        if self.verb != "start":
            self.stage.run("runcage", "start", "c")
            self.stage.until(lambda: "ok\n" in read(self.stage.output), "the workload did not start")
        return records()[0]["warden"]["pid"]

    def finish(self, tether_spared=True):
        if tether_spared:
            self.stage.until(lambda: not any(map(runs_unwatched, records())), "the workload outlives its warden")
        self.stage.run("runcage", *(["gc"] if self.verb == "once" else ["delete", "--force", "c"]))
        events = self.stage.check_nothing_left(self.in_pod)
        require("ok\n" not in read(self.stage.output) or any(event["event"] == "start" for event in events),
                "the workload ran unrecorded")
        return [event["ending"] for event in events if event["event"] == "end"]

    @functools.cached_property
    def seconds(self):
        def unharmed():
            self.prepare()
            began = time.monotonic()
            self.stage.run(*self.command)
            took = time.monotonic() - began
            self.finish()
            return took

        return self.stage.play(f"{self.title}, unharmed", unharmed)

    @functools.cached_property
    def calls(self):
        def unharmed():
            status, calls = self.stage.sabotage(self.command, None, "kill", warden=self.prepare())
            require(status == 0, f"it gave {status}")
            self.finish()
            return calls

        return self.stage.play(f"{self.title}, unharmed", unharmed)

    def kill_at_step(self, call):
        _, hit = self.stage.sabotage(self.command, call, "kill", warden=self.prepare())
        return bool(hit), self.finish()

    def cut_short(self, pid):
        """A sandbox that has lost one of its own processes may stand still until its deadline."""
        due = time.monotonic() + 3 * self.seconds
        self.stage.until(lambda: pid in self.stage.statuses or time.monotonic() > due, "the clock stands still")
        for record in [] if pid in self.stage.statuses else records():
            self.stage.run("runcage", "delete", "--force", record["provenance"]["container"])

    def kill_at_moment(self, share, role, luck):
        self.prepare()
        pid = self.stage.spawn(*self.command)
        time.sleep(share * self.seconds)
        hit = strike(pid, role, luck)

        # A victim that is not there yet is waited for.
        while not hit and pid not in self.stage.statuses and role not in ("runtime", "group"):
            self.stage.reap()
            time.sleep(0.001)
            hit = strike(pid, role, luck)
        if role == "any" and BACKEND != "native":
            self.cut_short(pid)
        status = self.stage.wait(pid)
        hit &= status == -signal.SIGKILL or role not in ("runtime", "group")
        return hit, self.finish(tether_spared=role != "all of runcage")


def runs_unwatched(record):
    """A `delete` or a warden that is killed halfway may leave the cgroup frozen, and then nothing runs."""
    folders = [folder["path"] for folder in record.get("cgroup", [])]
    return (record["warden"]["pid"] not in descendants() and folders and read(f"{folders[0]}/cgroup.procs")
            and not any(read(f"{folder}/freezer.state") == "FROZEN\n" for folder in folders))


def strike(runtime, role, luck):
    if role in ("runtime", "group"):
        return kill(runtime if role == "runtime" else -runtime)
    alive = descendants()
    if role == "warden":
        victims = [record["warden"]["pid"] for record in records() if record["warden"]["pid"] in alive]
    elif role == "any":
        victims = sorted(alive)[int(luck * len(alive)):][:1]
    else:
        victims = [pid for pid, name in alive.items() if name.startswith("runcage" if " " in role else f"runcage-{role}")]
    return any([kill(pid) for pid in victims])


def at_moments(scenes, dice, count):
    for _ in range(10 * int(count)):
        scene = dice.choice(scenes)
        role = dice.choice([role for role in ROLES if (scene.wired or role not in ("keeper", "gateway"))
                            and (BACKEND == "native" or role != "tether")])
        share, luck = dice.random(), dice.random()
        title = f"{role} at {share:.0%} of {scene.seconds * 1000:.0f} ms"
        yield scene, role, title, functools.partial(scene.kill_at_moment, share, role, luck)


def at_steps(scenes, dice, count):
    def sample():
        for _ in range(10 * int(count)):
            scene = dice.choice(scenes)
            yield scene, dice.choice(chosen_calls(scene))

    for scene, call in ((s, c) for s in scenes for c in chosen_calls(s)) if count == "all" else sample():
        yield scene, f"process {call.process}", str(call), functools.partial(scene.kill_at_step, call)


def main(mode, seed, count):
    stage = Stage()
    write_policy()
    scenes = [Scene(stage, verb, setting) for verb in VERBS for setting in SETTINGS
              if verb != "once" or "pod" not in setting]
    scenes = chosen(scenes)
    verbs, victims, endings, rounds = collections.Counter(), collections.Counter(), collections.Counter(), 0
    for scene, victim, title, act in {"moments": at_moments, "steps": at_steps}[mode](scenes, random.Random(seed), count):
        hit, ended = stage.play(f"seed {seed}, round {rounds + 1}, {scene.title}, {title}", act)
        if hit:
            rounds += 1
            verbs[scene.verb] += 1
            victims[victim] += 1
            endings.update(ended)
        if str(rounds) == count:
            break
    stage.play("at the end", lambda: stage.run("runcage", "audit", "verify"))
    stage.play("at the end", lambda: require(rounds > 0 and count in ("all", str(rounds)), f"only {rounds} rounds hit"))
    print(f"{rounds} kills at {mode} on {BACKEND}, seed {seed}")
    print(f"verbs: {summary(verbs)}\nvictims: {summary(victims)}\nendings: {summary(endings)}")


main(*sys.argv[1:])
