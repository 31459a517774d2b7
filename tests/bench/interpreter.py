"""What interpreter.sh measures. The two sides take turns, so that a busy moment slows them alike."""
import http.client
import json
import os
import statistics
import time

from jupyter_client.manager import start_new_kernel

CELLS = 50
server = http.client.HTTPConnection("127.0.0.1", 3000)


def call(method, path, headers, body=None):
    server.request(method, path, body and json.dumps(body).encode(), headers)
    response = server.getresponse()
    text = response.read().decode()
    assert response.status < 300, text
    return text


class Context:
    def __init__(self):
        self.id = json.loads(call("POST", "/contexts", address, {"language": "python"}))["id"]

    def run(self):
        assert '"text":"2"' in call("POST", "/execute", address, {"code": "1 + 1", "context_id": self.id})

    def close(self):
        call("DELETE", f"/contexts/{self.id}", address)


class Kernel:
    def __init__(self):
        self.manager, self.client = start_new_kernel()

    def run(self):
        shown = []
        self.client.execute_interactive("1 + 1", output_hook=lambda message: shown.append(message["content"].get("data")))
        assert {"text/plain": "2"} in shown

    def close(self):
        self.client.stop_channels()
        self.manager.shutdown_kernel(now=True)


def measure(side, starts, cells):
    """A start lasts until the first cell's result."""
    began = time.perf_counter()
    context = side()
    context.run()
    starts.append(time.perf_counter() - began)
    for _ in range(CELLS):
        began = time.perf_counter()
        context.run()
        cells.append(time.perf_counter() - began)
    context.close()


owner = {"X-API-Key": os.environ["KEY"], "Content-Type": "application/json"}
sandbox = json.loads(call("POST", "/sandboxes", owner, {"templateID": "base", "timeout": 600}))
address = {"E2b-Sandbox-Id": sandbox["sandboxID"], "E2b-Sandbox-Port": "49999", "X-Access-Token": sandbox["envdAccessToken"]}
times = {Context: ([], []), Kernel: ([], [])}
for _ in range(int(os.environ["ROUNDS"])):
    for side, lists in times.items():
        measure(side, *lists)
call("DELETE", f"/sandboxes/{sandbox['sandboxID']}", owner)

print(f"The code interpreter on {os.environ['BACKEND']}, medians:")
for index, (name, goal) in enumerate((("a new context", 0.5), ("a trivial cell", 1))):
    ours, theirs = (1000 * statistics.median(times[side][index]) for side in times)
    print(f"  {name:16}{ours:8.2f} ms, ipykernel {theirs:8.2f} ms, ratio {ours / theirs:.2f} (goal: at most {goal})")
