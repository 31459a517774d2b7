"""Each measure yields rows that set runcage's figure against another from the same run. See start-up.sh."""
import contextlib, hashlib, json, os, shutil, statistics, subprocess, sys, time
import chart

if subprocess.call(os.path.join(os.path.dirname(__file__), "../guard.sh")):
    raise SystemExit(1)

BUILD, ROUNDS = sys.argv[1], int(os.environ["ROUNDS"])
RUNTIMES = {"runcage": f"{BUILD}/runcage", "crun": f"{BUILD}/peers/crun", "runc": f"{BUILD}/peers/runc"}
RUNCAGE, CRUN = RUNTIMES["runcage"], RUNTIMES["crun"]
QUIET = dict(stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
CONFIG = open("config.json").read()
LOG = "/var/log/runcage/audit.jsonl"
HEADS = "/var/lib/runcage/heads"


def row(title, ours, theirs, unit, against, most=None, least=None):
    return dict(title=title, ours=ours, theirs=theirs, unit=unit, against=against, most=most, least=least)


def rounds_command(count, contestants):
    words = [f"{BUILD}/tools/rounds", str(max(count, 5))]
    for name, steps in contestants.items():
        words += ["--", name] + " ; ".join(steps).split()
    return words


def rounds(contestants, count=ROUNDS, idle_ms=0):
    """By name, the median and the 99th percentile in ms. Each contestant is a list of commands."""
    said = subprocess.check_output(rounds_command(count, contestants), env={**os.environ, "IDLE_MS": str(idle_ms)}, text=True)
    return {name: (float(median), float(p99)) for name, median, p99 in map(str.split, said.splitlines())}


def verbs(*steps, names=("runcage", "crun")):
    return {name: [f"{RUNTIMES[name]} {step.replace('ID', name)}" for step in steps] for name in names}


def against_crun(title, times, most, index=0):
    return row(title, times["runcage"][index], times["crun"][index], "ms", "crun", most)


def bundle(name, change):
    config = json.loads(CONFIG)
    config["root"]["path"] = os.path.abspath("rootfs")
    change(config)
    os.makedirs(name, exist_ok=True)
    with open(f"{name}/config.json", "w") as file:
        json.dump(config, file)
    return name


def running_bundle(name, *args):
    return bundle(name, lambda config: config["process"].update(args=list(args)))


@contextlib.contextmanager
def policy(limits):
    os.makedirs("/etc/runcage")
    with open("/etc/runcage/policy.json", "w") as file:
        json.dump({"version": 1, "profiles": {"default": {"limits": limits}}}, file)
    yield
    shutil.rmtree("/etc/runcage")


@contextlib.contextmanager
def sleepers(runtime, ids):
    folder = running_bundle("sleeper", "sleep", "3600")
    with policy({"wallTime": "1h"}):
        for id in ids:
            subprocess.run([runtime, "run", "--detach", "--bundle", folder, id], check=True, **QUIET)
    yield
    for id in ids:
        subprocess.run([runtime, "delete", "--force", id], check=True)


def run():
    times = rounds(verbs("run ID", names=RUNTIMES))
    yield against_crun("run, median", times, 0.33)
    yield against_crun("run, 99th percentile", times, 0.33, 1)
    yield row("run, median", times["runcage"][0], times["runc"][0], "ms", "runc")
    rested = rounds(verbs("run ID"), ROUNDS, 50)
    yield against_crun("run after 50 ms idle", rested, 0.33)
    yield against_crun("the same, 99th percentile", rested, 0.33, 1)
    uncached = {"runcage": ["/bin/rm -rf /run/runcage-cache", f"{RUNCAGE} run c"], "crun": ["/bin/true", f"{CRUN} run d"]}
    yield against_crun("run with no cache", rounds(uncached, ROUNDS // 10), None)


def lifecycle():
    yield against_crun("create, start, delete", rounds(verbs("create ID", "start ID", "delete --force ID")), 0.5)
    with sleepers(RUNCAGE, ["runcage"]), sleepers(CRUN, ["crun"]):
        yield against_crun("exec", rounds(verbs("exec ID /bin/true")), 0.5)
        yield against_crun("state", rounds(verbs("state ID")), 1)
        yield against_crun("kill", rounds(verbs("kill ID CONT")), 1)


def throughput():
    def rate(runtime):
        each, start = max(ROUNDS // 15, 5), time.monotonic()
        lanes = [subprocess.Popen(rounds_command(each, {"lane": [f"{runtime} run lane{lane}"]}), **QUIET) for lane in range(8)]
        assert not any([lane.wait() for lane in lanes])
        return 8 * (each + 3) / (time.monotonic() - start)

    ours, theirs = zip(*[(rate(RUNCAGE), rate(CRUN)) for _ in range(3)])
    yield row("launches a second, 8 at a time", statistics.median(ours), statistics.median(theirs), "/s", "crun", least=2.5)


def once():
    times = rounds({"once": [f"{RUNCAGE} once true"], "run": [f"{RUNCAGE} run c"], "bwrap": [os.environ["BUBBLEWRAP"]]})
    yield row("once -- true", times["once"][0], times["bwrap"][0], "ms", "bubblewrap", 1.5)
    yield row("once -- true", times["once"][0], times["run"][0], "ms", "run", 1.25)


def podman():
    subprocess.run("tar -C rootfs -c . | podman import --quiet - localhost/bench", shell=True, check=True, **QUIET)
    command = "/usr/bin/podman --cgroup-manager cgroupfs --events-backend file --runtime {} run --rm --log-driver k8s-file --network none localhost/bench /bin/true"
    yield against_crun("podman run --rm", rounds({name: [command.format(RUNTIMES[name])] for name in ("runcage", "crun")}, ROUNDS // 10), 1)


def warden():
    def total(pids, file, *fields):
        return sum(int(line.split()[1]) for pid in pids for line in open(f"/proc/{pid}/{file}") if line.split(":")[0] in fields)

    def wake_ups():
        return total(both, "status", "voluntary_ctxt_switches", "nonvoluntary_ctxt_switches")

    with sleepers(RUNCAGE, ["idle"]):
        pid = json.load(open("/run/runcage/idle/state.json"))["warden"]["pid"]
        both = [pid, int(subprocess.check_output(["pgrep", "-P", str(pid), "-x", "runcage-tether"]))]
        time.sleep(0.5)
        before = wake_ups()
        time.sleep(3)
        # A page that the two share is not "private" to the kernel, but is the warden's all the same.
        alone = total([pid], "smaps_rollup", "Anonymous")
        yield row("a waiting warden's private memory", alone, 300, "KiB", "the target", 0.99)
        yield row("the same with its watchdog", total(both, "smaps_rollup", "Pss_Anon"), alone, "KiB", "the warden alone")
        yield row("their wake-ups in 3 s", wake_ups() - before, 1, "", "one", 0)


def memory():
    def runs_in(runtime, kib):
        def change(config):
            config["process"]["args"] = ["echo", "ran"]
            config["linux"]["resources"]["memory"] = {"limit": kib << 10}
        command = [runtime, "run", "--bundle", bundle("small", change), "small"]
        for _ in range(5):
            said = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True)
            subprocess.run([runtime, "delete", "--force", "small"], **QUIET)
            if said.stdout != b"ran\n":
                return False
        return True

    ours, theirs = (next(kib for kib in range(64, 16384, 64) if runs_in(runtime, kib)) for runtime in (RUNCAGE, CRUN))
    yield row("least memory that runs echo", ours, theirs, "KiB", "crun", 1)


def relay():
    def rate(command):
        start = time.monotonic()
        subprocess.run(["bash", "-o", "pipefail", "-c", f"{command} | cat"], check=True, **QUIET)
        return 1024 / (time.monotonic() - start)

    folder = running_bundle("flood", "probe", "flood", str(1 << 30))
    with policy({"output": "2GiB"}):
        ours, theirs = zip(*[(rate(f"{RUNCAGE} run --bundle {folder} c"), rate(f"rootfs/bin/probe flood {1 << 30}")) for _ in range(5)])
    yield row("output relay", statistics.median(ours), statistics.median(theirs), "MiB/s", "a direct pipe", least=0.7)


def fill_log(count):
    bodies = [line[line.index(b',"time"'):] for line in open(LOG, "rb").read().splitlines()[:1]]
    previous = b"0" * 64
    with open(LOG, "wb") as log:
        for seq in range(1, count + 1):
            line = b'{"v":1,"seq":%d,"prev":"%s"%s' % (seq, previous, bodies[0])
            previous = hashlib.sha256(line).hexdigest().encode()
            log.write(line + b"\n")
    shutil.rmtree(HEADS)


def scale():
    empty = rounds(verbs("run ID"), ROUNDS // 3)
    with sleepers(RUNCAGE, [f"many{number}" for number in range(500)]):
        crowded = rounds(verbs("run ID"), ROUNDS // 3)
    yield row("run with 500 sandboxes alive", crowded["runcage"][0], empty["runcage"][0], "ms", "an empty host", 1.3)
    yield row("the same for crun", crowded["crun"][0], empty["crun"][0], "ms", "an empty host")
    yield against_crun("run among the 500", crowded, None)

    # Two logs that never rotate, so that the rounds can alternate between them.
    time.sleep(3)
    fill_log(1000000)
    for name, path in ("full", LOG), ("fresh", "/var/log/fresh.jsonl"):
        with open(f"{name}.json", "w") as file:
            json.dump({"version": 1, "audit": {"path": path, "maxBytes": "none"}}, file)
    times = rounds({name: [f"{RUNCAGE} --policy {name}.json run c"] for name in ("full", "fresh")}, ROUNDS // 3)
    os.remove(LOG)
    shutil.rmtree(HEADS)
    yield row("run with a million audit records", times["full"][0], times["fresh"][0], "ms", "an empty log", 1.3)


def size():
    def tenfold(config):
        config["process"]["env"] += [f"TASK_{number}=value" for number in range(100)]
        config["mounts"] += [{"destination": f"/run/m{number}", "type": "tmpfs", "source": "tmpfs"} for number in range(9 * len(config["mounts"]))]
        config["linux"]["seccomp"]["syscalls"] *= 10

    times = rounds({"large": [f"{RUNCAGE} run --bundle {bundle('large', tenfold)} c"], "usual": [f"{RUNCAGE} run c"]}, ROUNDS // 3)
    yield row("a config 10 times the size", times["large"][0], times["usual"][0], "ms", "the usual one", 10)


def main():
    measures = [run, lifecycle, throughput, once, podman, warden, memory, relay, size, scale]
    chosen = os.environ["MEASURES"].split()
    rows = []
    print("\n| measure | runcage | against | ratio | target |\n|---|---|---|---|---|")
    for measure in measures:
        for one in measure() if measure.__name__ in chosen or not chosen else ():
            ratio = one["ratio"] = one["ours"] / one["theirs"]
            one["met"] = ratio >= one["least"] if one["least"] else one["most"] is None or ratio <= one["most"]
            bound = f"at least {one['least']}" if one["least"] else f"at most {one['most']}" if one["most"] is not None else ""
            verdict = f"{bound}: {'met' if one['met'] else 'MISSED'}" if bound else ""
            print(f"| {one['title']} | {one['ours']:.4g} {one['unit']} | {one['against']}, {one['theirs']:.4g} | {ratio:.2f} | {verdict} |", flush=True)
            rows.append(one)
    with open(f"{BUILD}/performance.svg", "w") as file:
        file.write(chart.draw([one for one in rows if one["against"] == "crun" and one["unit"] == "ms" and one["most"]]))


main()
