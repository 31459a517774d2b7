"""raw.py SOCKET MANNER: a client that does what curl will not. It prints the statuses that it gets."""
import json
import re
import select
import socket
import sys
import time

HEALTH = b"GET /healthz HTTP/1.1\r\nHost: x\r\n\r\n"
ABSENT = HEALTH.replace(b"healthz", b"absent")


def connect():
    client = socket.socket(socket.AF_UNIX)
    client.connect(sys.argv[1])
    client.settimeout(60)
    return client


def post(command, more=b""):
    body = json.dumps({"command": command}).encode()
    return b"POST /v1/executions HTTP/1.1\r\nHost: x\r\n%sContent-Length: %d\r\n\r\n%s" % (more, len(body), body)


def statuses(client, request=b""):
    if request:
        client.sendall(request)
    return b" ".join(re.findall(rb"^HTTP/1.1 (\d+)", client.makefile("rb").read(), re.M)).decode() or "closed"


def trickle():
    """Never silent for long, and never done."""
    client = connect()
    client.sendall(b"POST /v1/executions HTTP/1.1\r\nHost: x\r\nContent-Length: 9999\r\n\r\n")
    while not select.select([client], [], [], 0.02)[0]:
        client.sendall(b" ")
    return statuses(client)


def deaf():
    """Asks for more than a socket holds, and reads none of it until the server has hung up."""
    client = connect()
    client.sendall(post(["sh", "-c", "yes | head -c 2000000"]))
    watch = select.poll()
    watch.register(client, select.POLLHUP)
    return "dropped" if watch.poll(60000) and len(client.makefile("rb").read()) < 2000000 else "kept"


def hoard():
    """Holds more connections than a tenant may, until its stdin ends."""
    held = [connect() for _ in range(130)]
    print(held[-1].recv(12)[-3:].decode(), flush=True)
    return sys.stdin.read()


def unread():
    """Queues requests for 96 MB responses behind one that it then gives up, and reads only their statuses."""
    def queued(count):
        probe = connect()
        probe.sendall(b"GET /metrics HTTP/1.0\r\n\r\n")
        return b"runcage_queued %d\n" % count in probe.makefile("rb").read()

    clients = [connect() for _ in range(6)]
    large = ["sh", "-c", "head -c 16000000 /dev/zero"]
    for count, command in enumerate([["sleep", "50"], large, large, large, ["true"], ["true"]]):
        clients[count].sendall(post(command))
        deadline = time.monotonic() + 20
        while not queued(count):
            assert time.monotonic() < deadline
            time.sleep(0.01)
    clients.pop(0).close()
    return " ".join(client.recv(12)[-3:].decode() for client in clients)


def many_large():
    """Has several large bodies wait for the parser at once, and hangs up on every other one."""
    body = b"[" + b"0," * 200000 + b"0]"
    clients = [connect() for _ in range(16)]
    for client in clients:
        client.sendall(b"POST /v1/executions HTTP/1.0\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body[:-1]))
    for client in clients:
        client.sendall(body[-1:])
    for client in clients[::2]:
        client.close()
    return " ".join(statuses(client) for client in clients[1::2])


def half_closed():
    client = connect()
    client.sendall(HEALTH)
    client.shutdown(socket.SHUT_WR)
    return statuses(client)


def ambiguous():
    """Says in two ways, or in an unknown one, where the body ends."""
    headers = [b"Content-Length: 21", b"Transfer-Encoding: chunked", b"Transfer-Encoding: gzip"]
    requests = [post(["true"], b"Connection: close\r\n%s\r\n" % header) for header in headers]
    requests[1] = requests[1].replace(b"\r\n\r\n", b"\r\n\r\n15\r\n") + b"\r\n0\r\n\r\n"
    return " ".join(statuses(connect(), request)[:3] for request in requests)


manners = {
    "ambiguous": ambiguous,
    "half-closed": half_closed,
    "pipelined-mistakes": lambda: statuses(connect(), ABSENT * 999 + ABSENT.replace(b"1.1", b"1.0")).count("404"),
    "many-large": many_large,
    "too-large": lambda: statuses(connect(), post(["x" * (17 << 20)])),
    "silent": lambda: statuses(connect()),
    "garbage": lambda: statuses(connect(), b"\x16\x03\x01 hello\r\n\r\n"),
    "pipelined": lambda: statuses(connect(), HEALTH + post(["true"]) + post(["true"], b"Connection: close\r\n")),
    "trickle": trickle,
    "deaf": deaf,
    "hoard": hoard,
    "unread": unread,
}
print(manners[sys.argv[2]]())
