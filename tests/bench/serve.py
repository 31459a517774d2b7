"""serve.py RUNCAGE. ROUNDS and REQUESTS in the environment change the counts; REQUESTS=0 leaves that part out."""
import contextlib
import glob
import json
import os
import re
import socket
import statistics
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

if subprocess.call(os.path.join(os.path.dirname(__file__), "../guard.sh")):
    raise SystemExit(1)

RUNCAGE = sys.argv[1]
SOCKET = "/run/bench.sock"
AUDIT = "/var/log/runcage/audit.jsonl"
ROUNDS = int(os.environ.get("ROUNDS", 100))
REQUESTS = int(os.environ.get("REQUESTS", 10000))
CLIENTS = 32


def exchange(request, uid=0):
    with socket.socket(socket.AF_UNIX) as client:
        if uid:
            # The kernel notes who connects, and setuid would change every thread.
            if not (child := os.fork()):
                os.setuid(uid)
                os._exit(client.connect_ex(SOCKET))
            os.waitpid(child, 0)
        else:
            client.connect(SOCKET)
        client.sendall(request)
        return b"".join(iter(lambda: client.recv(65536), b""))


def post(*command, uid=0):
    body = json.dumps({"command": command}).encode()
    return exchange(b"POST /v1/executions HTTP/1.0\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body), uid)


def succeeded(response):
    return response.startswith(b"HTTP/1.1 200") and b'"exitCode":0' in response


def settle(ready):
    """Until the pool is full, and the last sandbox is gone."""
    while True:
        with contextlib.suppress(OSError):
            if b'{base="default"} %d\n' % ready in exchange(b"GET /metrics HTTP/1.0\r\n\r\n") and len(
                    glob.glob("/run/runcage/*")) == ready:
                return time.sleep(0.05)
        time.sleep(0.01)


@contextlib.contextmanager
def serving(profile, *flags):
    server = subprocess.Popen([RUNCAGE, "--profile", profile, "serve", "--socket", SOCKET, "--socket-mode", "666", *flags])
    try:
        settle(2)
        yield server
    finally:
        server.terminate()
        server.wait()


def timed(action):
    start = time.perf_counter()
    assert action()
    return (time.perf_counter() - start) * 1000


def verdict(met):
    return "met" if met else "MISSED"


def compare(profile, rounds, target):
    once = [RUNCAGE, "--profile", profile, "once", "--json", "--", "/bin/true"]
    quiet = [(os.POSIX_SPAWN_OPEN, fd, os.devnull, os.O_RDWR, 0) for fd in (0, 1)]
    actions = {"warm": lambda: succeeded(response := post("/bin/true")) and b"Start: warm" in response,
               "once": lambda: os.waitpid(os.posix_spawn(RUNCAGE, once, {}, file_actions=quiet), 0)[1] == 0}
    times = {name: [] for name in actions}
    with serving(profile):
        for _ in range(rounds):
            for name, action in actions.items():
                settle(2)
                times[name].append(timed(action))
    warm, cold = (statistics.median(times[name]) for name in actions)
    print(f"{profile:8} /bin/true, median of {rounds}: warm {warm:.1f} ms  once {cold:.1f} ms  ratio {warm / cold:.2f}"
          f"  (target {target}: {verdict(warm / cold <= target)})")


def footprint(server):
    def of(pid):
        memory = re.search(r"VmRSS:\s*(\d+)", open(f"/proc/{pid}/status").read())[1]
        return f"{memory} KiB and {len(os.listdir(f'/proc/{pid}/fd'))} descriptors"

    settle(2)
    api = int(subprocess.check_output(["pgrep", "-P", str(server.pid), "-x", "runcage-api"]))
    return f"launcher {of(server.pid)}, api program {of(api)}"


def count_receipts():
    return sum('"event":"end"' in line for name in glob.glob(AUDIT + "*") for line in open(name))


def endure():
    earlier = count_receipts()
    with serving("default") as server, ThreadPoolExecutor(CLIENTS) as clients:
        def send(count):
            return sum(clients.map(lambda _: succeeded(post("/bin/true")), range(count)))

        start = time.perf_counter()
        good = send(REQUESTS // 10)
        early = footprint(server)
        good += send(REQUESTS - REQUESTS // 10)
        seconds = time.perf_counter() - start
        late = footprint(server)
    receipts = count_receipts() - earlier
    left = glob.glob("/run/runcage/*") + [
        folder for folder, _, _ in os.walk("/sys/fs/cgroup") if os.path.basename(folder).startswith("runcage-")]
    print(f"{REQUESTS} requests from {CLIENTS} clients: {good} succeeded, {REQUESTS / seconds:.0f} a second, {receipts} receipts,"
          f" {len(left)} things left  ({verdict(good == receipts == REQUESTS and not left)})")
    print(f"the server after a tenth of them: {early}; after all: {late}")


def flood():
    def job(uid):
        return succeeded(post("sleep", "0.2", uid=uid))

    def repeat():
        while not done.is_set():
            job(0)

    done = threading.Event()
    with serving("default", "--concurrency", "2", "--per-tenant", "2"), ThreadPoolExecutor(CLIENTS) as flooders:
        alone = statistics.median(timed(lambda: job(4242)) for _ in range(5))
        for _ in range(CLIENTS):
            flooders.submit(repeat)
        try:
            delay = max(time.sleep(0.03 * n) or timed(lambda: job(4242)) for n in range(10)) - alone
        finally:
            done.set()
    print(f"an execution of {alone:.0f} ms beside another tenant's {CLIENTS} clients: delayed by {delay:.0f} ms at most"
          f"  (target one execution: {verdict(delay <= alone)})")


sys.stdout.reconfigure(line_buffering=True)
print()
compare("default", ROUNDS, 0.5)
compare("gvisor", ROUNDS // 4, 0.25)
flood()
if REQUESTS:
    endure()
