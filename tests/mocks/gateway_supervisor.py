"""Starts a gateway that allows nothing, `gateway_supervisor.py COMMAND...`, asks for a flush, and prints what it says.

The numbers are those of libcontainer-c/egress/protocol.h.
"""
import fcntl
import os
import socket
import sys
import time

REQUEST_FLUSHED = 2

settings = os.memfd_create("settings")
os.write(settings, b"{}")
requests, control = (socket.socketpair(type=socket.SOCK_SEQPACKET) for _ in range(2))
queries = socket.socket(type=socket.SOCK_DGRAM | socket.SOCK_NONBLOCK)
given = [fcntl.fcntl(fd, fcntl.F_DUPFD_CLOEXEC, 100) for fd in (settings, requests[1], control[1], queries)]
os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ,
                file_actions=[(os.POSIX_SPAWN_DUP2, fd, place) for place, fd in enumerate(given, 3)])
control[0].send(b"\0")
said = requests[0].recv(4096)
print("flushed" if int.from_bytes(said[:4], sys.byteorder) == REQUEST_FLUSHED else said.replace(b"\0", b""), flush=True)
time.sleep(60)
