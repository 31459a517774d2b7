"""A client that sends exactly what it is told: `talk.py HOST PORT STEP...`, one connection for each `--`.

A step is `tls`, `end` (of sending), `until:TEXT`, `urgent:BYTE`, `hello:NAME[:RECORD-SIZE]` or bytes with Python's escapes.
Prints a line for each connection: `reset`, `ended` before the text came, or else the last line that came.
"""
import socket
import ssl
import sys


def hello(name, record_size=16384):
    outgoing = ssl.MemoryBIO()
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    try:
        context.wrap_bio(ssl.MemoryBIO(), outgoing, server_hostname=name or None).do_handshake()
    except ssl.SSLWantReadError:
        message = outgoing.read()[5:]
    parts = [message[at:at + int(record_size)] for at in range(0, len(message), int(record_size))]
    return [b"\x16\x03\x01" + len(part).to_bytes(2, "big") + part for part in parts]


def unescape(text):
    return text.encode().decode("unicode_escape").encode("latin-1")


def talk(host, port, steps):
    connection = socket.create_connection((host, port), 20)
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    came = b""
    for step in steps:
        verb, _, rest = step.partition(":")
        if step == "tls":
            context = ssl.create_default_context()
            context.options &= ~ssl.OP_IGNORE_UNEXPECTED_EOF
            connection = context.wrap_socket(connection, server_hostname=host, suppress_ragged_eofs=False)
        elif step == "end":
            connection.shutdown(socket.SHUT_WR)
            came = connection.makefile("rb").read()
        elif verb == "until":
            came = b""
            while unescape(rest) not in came:
                if not (more := connection.recv(65536)):
                    return "ended"
                came += more
        elif verb == "urgent":
            connection.send(unescape(rest), socket.MSG_OOB)
        elif verb == "hello":
            for record in hello(*rest.split(":")):
                connection.sendall(record)
        else:
            connection.sendall(unescape(step))
    return came.splitlines()[-1].decode("latin-1") if came.isascii() else "binary"


steps = []
for word in (*sys.argv[3:], "--"):
    if word != "--":
        steps.append(word)
        continue
    try:
        print(talk(sys.argv[1], int(sys.argv[2]), steps))
    except (ConnectionError, ssl.SSLError):
        print("reset")
    steps = []
