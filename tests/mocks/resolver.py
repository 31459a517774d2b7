"""Gives every name one IPv4 address: `resolver.py ADDRESS`. Returns once it listens on port 5353, and serves one lookup."""
import os
import socket
import sys

server = socket.socket(socket.AF_INET6, socket.SOCK_DGRAM)
server.bind(("::", 5353))
server.settimeout(20)
if os.fork():
    sys.exit()
for _ in ("A", "AAAA"):
    query, client = server.recvfrom(512)
    end = query.index(0, 12) + 5
    records = [b"\xc0\x0c\0\1\0\1\0\0\0\x3c\0\4" + socket.inet_aton(sys.argv[1])] if query[end - 3] == 1 else []
    server.sendto(query[:2] + bytes([0x81, 0x80, 0, 1, 0, len(records), 0, 0, 0, 0]) + query[12:end] + b"".join(records), client)
