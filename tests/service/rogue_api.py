#!/usr/bin/python3
"""Stands in for an api program that has been taken over. For its first client it sends the launcher requests
that the real one never would, and writes to that client what kind of answer each got."""
import fcntl
import os
import socket
import struct

EXECUTE = 0
ANSWERS = ["done", "malformed", "refused", "busy", "failed"]


def task(*items, sealed=True):
    """The form of task_pack: the standard input, and then a tag, a name and a value for each item."""
    file = os.memfd_create("task", os.MFD_ALLOW_SEALING)
    for part in [b""] + [part for item in items for part in item]:
        os.write(file, struct.pack("N", len(part)) + part + bytes(8 - len(part) % 8))
    if sealed:
        fcntl.fcntl(file, fcntl.F_ADD_SEALS, fcntl.F_SEAL_GROW | fcntl.F_SEAL_WRITE)
    return [file]


def ask(files, kind=EXECUTE, base=0):
    socket.send_fds(channel, [struct.pack("III116x", kind, 0, base)], files)
    answer = channel.recv(4096)
    return ANSWERS[struct.unpack_from("I", answer)[0]] if answer else "closed"


def receive_socket(source):
    received = socket.socket(fileno=socket.recv_fds(source, 64, 1)[1][0])
    received.setblocking(True)
    return received


control = socket.socket(fileno=3)
control.setblocking(True)
control.send(bytes(1028))
channel = receive_socket(control)
client = receive_socket(channel)
TRUE = (b"a", b"", b"true")
answers = {
    "no-file": ask([]),
    "pipe": ask([os.pipe()[0]]),
    "unsealed": ask(task(TRUE, sealed=False)),
    "base": ask(task(TRUE), base=1),
    "no-command": ask(task()),
    "path": ask(task(TRUE, (b"f", b"../outside", b""))),
    "limit": ask(task(TRUE, (b"l", b"../other", b"1"))),
    "wider": ask(task(TRUE, (b"l", b"memory", b"1GiB"))),
    "valid": ask(task(TRUE)),
    "kind": ask([], kind=99),
}
client.sendall(" ".join(f"{name}={answer}" for name, answer in answers.items()).encode())
client.close()
control.recv(1)
