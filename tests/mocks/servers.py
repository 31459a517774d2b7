"""The servers that a sandbox talks to in the egress tests: `servers.py FOLDER`.

FOLDER holds their certificates and git repositories. Every connection and request is noted in FOLDER/seen
before it is answered, which is how a test knows that nothing came.
"""
import hashlib
import http.server
import io
import os
import select
import socket
import socketserver
import ssl
import subprocess
import sys
import threading
import time
import zipfile

os.chdir(sys.argv[1])
seen = os.open("seen", os.O_WRONLY | os.O_CREAT | os.O_APPEND)


def note(*words):
    os.write(seen, (" ".join(map(str, words)) + "\n").encode())


def wheel():
    files = {
        "greeting.py": "print('pip works')\n",
        "greeting-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: greeting\nVersion: 1\n",
        "greeting-1.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "greeting-1.dist-info/RECORD": "",
    }
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return packed.getvalue()


def sink(stream, acknowledge=lambda: None):
    """Reads nothing until there is a file called `go`, and then notes how much came and how it ended."""
    deadline, total = time.monotonic() + 60, 0
    while not os.path.exists("go") and time.monotonic() < deadline:
        time.sleep(0.02)
    try:
        acknowledge()
        while data := stream.read1(65536):
            total += len(data)
        note("took", total, "end")
    except OSError:
        note("took", total, "reset")


class Web(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    may_go_on = threading.Semaphore(0)

    def log_message(self, *_):
        pass

    def read_body(self):
        if "Transfer-Encoding" not in self.headers:
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        chunks = []
        while size := int(self.rfile.readline(), 16):
            chunks.append(self.rfile.read(size + 2)[:-2])
        self.rfile.readline()
        return b"".join(chunks)

    def reply(self, body, status=200, headers=()):
        self.send_response(status)
        for header in (*headers, ("Content-Length", len(body))):
            self.send_header(*header)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def git(self, body):
        path, _, query = self.path.removeprefix("/git").partition("?")
        variables = {"GIT_PROJECT_ROOT": "git", "GIT_HTTP_EXPORT_ALL": "1", "REMOTE_USER": "test",
                     "PATH_INFO": path, "QUERY_STRING": query, "REQUEST_METHOD": self.command,
                     "CONTENT_TYPE": self.headers.get("Content-Type", "")}
        output = subprocess.check_output(["git", "http-backend"], input=body, env=os.environ | variables)
        head, _, body = output.partition(b"\r\n\r\n")
        self.reply(body, headers=[line.split(": ", 1) for line in head.decode().splitlines()])

    def stream(self):
        """The second line waits for a request to /go-on, which a client sends once it has the first."""
        self.send_response(200)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        self.wfile.write(b"6\r\nfirst\n\r\n")
        if self.may_go_on.acquire(timeout=20):
            self.wfile.write(b"7\r\nsecond\n\r\n0\r\n\r\n")

    def upgrade(self):
        self.wfile.write(b"HTTP/1.1 101 Switching Protocols\r\n\r\n")
        self.wfile.write(b"echo " + self.rfile.readline())
        self.close_connection = True

    def handle_expect_100(self):
        if self.path != "/refuse":
            return super().handle_expect_100()
        self.answer_unread(417)
        return False

    def answer_unread(self, status):
        """Leaves the body unread, and keeps the connection whatever the request said."""
        self.reply(b"unread\n", status)
        self.close_connection = False

    def serve(self):
        note(self.command, self.headers["Host"], self.path, *self.headers.get_all("Authorization", []))
        if self.path.startswith("/unread/"):
            self.answer_unread(int(self.path.removeprefix("/unread/")))
            return
        if self.path == "/accept-first":
            self.reply(b"accepted\n", 202)
            note("took", len(self.read_body()))
            return
        if self.path == "/sink":
            sink(self.rfile)
            self.close_connection = True
            return
        body = self.read_body()
        _, route, rest = (self.path + "/").split("/", 2)
        if route == "git":
            self.git(body)
        elif route == "simple":
            self.reply(b'<a href="/wheel/greeting-1-py3-none-any.whl">1</a>', headers=[("Content-Type", "text/html")])
        elif route == "wheel":
            self.reply(wheel())
        elif route == "redirect":
            self.reply(b"", 302, [("Location", "https://" + rest)])
        elif route == "sha256":
            self.reply(hashlib.sha256(body).hexdigest().encode() + b"\n")
        elif route == "mirror":
            self.reply(body)
        elif route == "stream":
            self.stream()
        elif route == "upgrade" and "Upgrade" in self.headers:
            self.upgrade()
        else:
            if route == "go-on":
                self.may_go_on.release()
            self.reply(b"hello\n")
            if route == "close-tls":
                self.connection.unwrap()

    do_GET = do_HEAD = do_POST = do_PUT = do_TRACE = serve


class Echo(socketserver.StreamRequestHandler):
    """Answers only once the client has finished sending."""

    def handle(self):
        self.wfile.write(self.rfile.read())


class Greeter(socketserver.StreamRequestHandler):
    """Speaks first, as a mail server does."""

    def handle(self):
        self.wfile.write(b"220 ready\n")
        for line in self.rfile:
            note("line", line.decode().strip())
            self.wfile.write(b"250 ok\n")


class Sink(socketserver.StreamRequestHandler):
    """The first line says how it treats the rest."""

    def handle(self):
        manner = self.rfile.readline().strip()
        if manner in (b"greet", b"refuse"):
            time.sleep(0.2)
            self.wfile.write(manner + b"\n")
        if manner in (b"quit", b"refuse"):
            while not os.path.exists("go"):
                time.sleep(0.02)
        else:
            sink(self.rfile, lambda: manner == b"acknowledge" and self.wfile.write(b"ok\n"))


class Retrier(socketserver.StreamRequestHandler):
    """Answers any TLS record with the start of a HelloRetryRequest."""

    def handle(self):
        while header := self.rfile.read(5):
            self.rfile.read(int.from_bytes(header[3:], "big"))
            note("record")
            self.wfile.write(b"\x16\x03\x03\x00\x26\x02\0\0\x22\x03\x03" + hashlib.sha256(b"HelloRetryRequest").digest())


class Proxy(socketserver.StreamRequestHandler):
    """Takes every name to be this machine's, but for one that it refuses."""

    def handle(self):
        method, target, _ = self.rfile.readline().decode().split()
        note(method, target)
        while self.rfile.readline().strip():
            pass
        if target.startswith("refused."):
            self.wfile.write(b"HTTP/1.1 403 Forbidden\r\n\r\n")
            return
        if target.startswith("slow."):
            time.sleep(0.1)
        with socket.create_connection(("127.0.0.1", int(target.rpartition(":")[2]))) as server:
            self.wfile.write(b"HTTP/1.1 200 Connected\r\n\r\n")
            other = {server: self.request, self.request: server}
            while data := (source := select.select(other, [], [])[0][0]).recv(65536):
                other[source].sendall(data)


class Server(socketserver.ThreadingTCPServer):
    address_family = socket.AF_INET6
    allow_reuse_address = daemon_threads = True
    request_queue_size = 2048

    def __init__(self, port, handler, certificate=None, curve=None):
        super().__init__(("::", port), handler)
        self.tls = None
        if certificate:
            self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            self.tls.load_cert_chain(certificate + ".pem", certificate + ".key")
        if curve:
            self.tls.set_ecdh_curve(curve)

    def verify_request(self, request, _):
        address, port = request.getsockname()[:2]
        note("connection", address.removeprefix("::ffff:"), port)
        return True

    def finish_request(self, request, client):
        try:
            with self.tls.wrap_socket(request, server_side=True) if self.tls else request.dup() as connection:
                super().finish_request(connection, client)
        except OSError:
            pass


for server in (Server(7, Echo), Server(9, Sink), Server(25, Greeter), Server(80, Web), Server(443, Web, "server"),
               Server(3128, Proxy), Server(4431, Web, "stranger"), Server(4432, Web, "misnamed"),
               Server(4433, Web, "server", curve="secp384r1"), Server(4434, Retrier)):
    threading.Thread(target=server.serve_forever, args=(60,)).start()
silent_resolver = socket.socket(type=socket.SOCK_DGRAM)
silent_resolver.bind(("", 5353))
open("ready", "w").close()
