"""port_server.py PORT...: the server in the sandbox for ports.test.mjs. It speaks HTTP by hand, so it can speak it badly."""
import base64
import hashlib
import json
import socket
import sys
import threading
import urllib.parse

released = threading.Semaphore(0)


def pieces(reader, headers):
    if headers.get("transfer-encoding") == "chunked":
        while size := int(reader.readline(), 16):
            yield reader.read(size)
            reader.readline()
        reader.readline()
    left = int(headers.get("content-length", 0))
    while left and (piece := reader.read1(min(left, 65536))):
        left -= len(piece)
        yield piece


def chunk(data):
    return b"%x\r\n%s\r\n" % (len(data), data)


def whole(body, status=b"200 OK"):
    return b"HTTP/1.1 %s\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%s" % (status, len(body), body)


def echo_websocket(client, reader, headers):
    digest = hashlib.sha1(headers["sec-websocket-key"].encode() + b"258EAFA5-E914-47DA-95CA-C5AB0DC85B11").digest()
    client.sendall(b"HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
                   b"Sec-WebSocket-Accept: %s\r\n\r\n\x81\x05hello" % base64.b64encode(digest))
    while start := reader.read(2):
        short = start[1] & 127
        long = reader.read({126: 2, 127: 8}.get(short, 0))
        size = int.from_bytes(long, "big") or short
        mask = (reader.read(4) * (size // 4 + 1))[:size]
        data = (int.from_bytes(reader.read(size), "big") ^ int.from_bytes(mask, "big")).to_bytes(size, "big")
        client.sendall(bytes([start[0], short]) + long + data)
        if start[0] & 15 == 8:
            return


def serve(client):
    with client, client.makefile("rb") as reader:
        method, target, _ = reader.readline().decode().split()
        fields = [line.decode().rstrip().split(": ", 1) for line in iter(reader.readline, b"\r\n")]
        headers = {name.lower(): value for name, value in fields}
        path, _, query = target.partition("?")
        if path == "/raw":
            client.sendall(urllib.parse.unquote_to_bytes(query))
        elif path == "/long-head":
            client.sendall(b"HTTP/1.1 200 OK\r\nLong: %s\r\n\r\n" % (b"x" * 40000))
        elif path == "/echo":
            client.sendall(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n")
            for piece in pieces(reader, headers):
                client.sendall(chunk(piece))
            client.sendall(chunk(b""))
        elif path == "/events":
            client.sendall(b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\n")
            for number in range(int(query)):
                released.acquire()
                client.sendall(b"data: %d\n\n" % number)
        elif path == "/release":
            released.release()
            client.sendall(whole(b"{}"))
        elif path == "/forever":
            client.sendall(b"HTTP/1.1 200 OK\r\n\r\nbegun")
            reader.read()
        elif path == "/refuse":
            client.sendall(whole(b'"too much"', b"413 Content Too Large"))
            while reader.read1():
                pass
        elif path == "/socket":
            echo_websocket(client, reader, headers)
        else:
            body = b"".join(pieces(reader, headers)).decode()
            client.sendall(whole(json.dumps({"method": method, "target": target, "fields": fields, "body": body}).encode()))


def accept_all(listener):
    while True:
        threading.Thread(target=serve, args=[listener.accept()[0]]).start()


for port in sys.argv[1:]:
    threading.Thread(target=accept_all, args=[socket.create_server(("127.0.0.1", int(port)))]).start()
print("listening", flush=True)
