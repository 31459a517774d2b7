"""Pulls from docker-registry, and from a mock for what a real registry does only now and then."""
import base64
import concurrent.futures
import http.server
import json
import os
import pathlib
import pty
import shutil
import socket
import subprocess
import threading
import urllib.parse

from oci import Image, digest
from support import STORE, StoreTest, contents, entry, helpers_of, tar

PLAIN, WITH_TLS, WITH_LOGIN = "127.0.0.1:5000", "registry.test:5001", "127.0.0.1:5002"
WITH_CLIENT_TLS = "registry.test:5003"
CERTIFICATE = pathlib.Path("/var/tmp/registry.crt")
AUTH = base64.b64encode(b"ada:made:up").decode()
NOISE = os.urandom(200_000)
FIRST, SECOND = tar(entry("first", NOISE)), tar(entry("second", b"2"))


class Mock(http.server.ThreadingHTTPServer):
    """Serves one image under any name. `intercept` may answer a request itself, and then returns True."""

    def __init__(self, image, intercept, address):
        super().__init__((address, 0), Handler)
        self.image, self.intercept, self.requests, self.tunnels = image, intercept, [], []
        self.host = f"{address}:{self.server_port}"
        self.reference = f"{self.host}/team/tool:1"
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def downloads(self):
        return [layer["digest"] for request in self.requests for layer in self.image.layers if layer["digest"] in request.path]


class Handler(http.server.BaseHTTPRequestHandler):
    def handle(self):
        if self.connection.recv(1, socket.MSG_PEEK) == b"\x16":
            self.connection.recv(1 << 16)
            self.wfile.write(b"HTTP/1.0 400 This is not TLS\r\n\r\n")
        else:
            super().handle()

    def log_message(self, *_):
        pass

    def reply(self, status, body=b"", **headers):
        self.send_response(status)
        for name, value in {"Content_Length": len(body), **headers}.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(body)
        return True

    def do_GET(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        self.server.requests.append(self)
        image, name = self.server.image, self.path.rpartition("/")[2]
        self.is_layer = name == image.layers[0]["digest"]
        self.content = image.blobs.get(name) or image.manifests.get(name) or image.manifests[image.top["digest"]]
        if not self.server.intercept(self):
            self.reply(200, self.content)

    do_POST = do_GET

    def do_CONNECT(self):
        """As a proxy, it answers in the name of whichever host is asked for."""
        self.server.tunnels.append(self.path)
        self.send_response(200)
        self.end_headers()
        self.handle()


class PullTest(StoreTest):
    def mock(self, intercept=lambda _: False, image=None, address="127.0.0.1"):
        server = Mock(image or Image([FIRST, SECOND]), intercept, address)
        self.addCleanup(server.server_close)
        self.addCleanup(server.shutdown)
        return server

    def log_in(self, config, home=None):
        path = (home or self.work) / ".docker"
        path.mkdir(exist_ok=True)
        (path / "config.json").write_text(json.dumps(config))

    def assert_pulls(self, reference, *flags):
        said = self.image("pull", *flags, reference)
        self.assertTrue([contents(tree) for tree in self.trees(reference)] == [{"first": NOISE}, {"second": b"2"}])
        self.image("remove", reference)
        return said

    def replace_file(self, path, content):
        path = pathlib.Path(path)
        self.addCleanup(path.write_bytes, path.read_bytes() if path.exists() else b"")
        path.write_text(content)

    def trust_registry(self, host=WITH_TLS):
        directory = pathlib.Path("/etc/docker/certs.d", host)
        directory.mkdir(parents=True)
        self.addCleanup(shutil.rmtree, directory)
        shutil.copy(CERTIFICATE, directory / "ca.crt")
        return directory


def with_tokens(request, realm=None):
    if request.path.startswith("/token"):
        return request.reply(200, b'{"access_token": "granted"}')
    realm = realm or f"http://{request.server.host}/token"
    return request.headers["Authorization"] != "Bearer granted" and request.reply(
        401, WWW_Authenticate=f'Bearer error="a, realm=\\"b\\"", service=the-mock,realm="{realm}"')


class Real(PullTest):
    @classmethod
    def setUpClass(cls):
        cls.digest = Image([FIRST, SECOND]).push(f"{PLAIN}/tool:1")

    def test_a_tag_a_digest_an_index_and_zstd(self):
        self.assertEqual(self.assert_pulls(f"{PLAIN}/tool:1"), f"{PLAIN}/tool:1 {self.digest}\n")
        self.assert_pulls(f"{PLAIN}/tool@{self.digest}")
        image = Image([FIRST, SECOND], compression="zstd").in_index_after(Image([SECOND], architecture="s390x"))
        self.assertIn(image.push(f"{PLAIN}/index:latest"), self.assert_pulls(f"{PLAIN}/index:latest"))
        self.assert_refused("404: manifest unknown", "pull", f"{PLAIN}/tool:2")
        self.assert_refused("lower-case", "pull", f"{PLAIN}/Tool")

    def test_tls_needs_a_trusted_certificate(self):
        self.assert_refused("certificate", "pull", f"{WITH_TLS}/tool:1")
        self.environment["SSL_CERT_FILE"] = str(CERTIFICATE)
        self.assert_pulls(f"{WITH_TLS}/tool:1")
        del self.environment["SSL_CERT_FILE"]
        self.trust_registry()
        self.assert_pulls(f"{WITH_TLS}/tool:1")

    def test_a_client_certificate_is_shown(self):
        directory = self.trust_registry(WITH_CLIENT_TLS)
        without = subprocess.run(["curl", "-sS", "--cacert", CERTIFICATE, f"https://{WITH_CLIENT_TLS}/v2/"], capture_output=True)
        self.assertNotEqual(without.returncode, 0)
        shutil.copy(CERTIFICATE, directory / "client.cert")
        shutil.copy(CERTIFICATE.with_suffix(".key"), directory / "client.key")
        self.assert_pulls(f"{WITH_CLIENT_TLS}/tool:1")

    def test_only_loopback_may_lack_tls_unasked(self):
        subprocess.run(["ip", "address", "replace", "192.0.2.1/32", "dev", "lo"], check=True)
        reference = self.mock(address="192.0.2.1").reference
        self.assert_refused("--plain-http", "pull", reference)
        self.assert_pulls(reference, "--plain-http")

    def test_a_login_comes_from_dockers_config(self):
        reference = f"{WITH_LOGIN}/tool:1"
        self.log_in({"auths": {PLAIN: {"auth": AUTH}}})
        self.assert_refused("needs `docker login`", "pull", reference)
        self.log_in({"auths": {WITH_LOGIN: {"username": "ada", "password": "wrong"}}})
        self.assert_refused("credentials do not open it", "pull", reference)
        self.log_in({"credsStore": "absent", "auths": {f"https://{WITH_LOGIN}/v2/": {"auth": AUTH}}})
        self.assertIn("docker-credential-absent is not in PATH", self.assert_pulls(reference))

    def test_under_sudo_the_users_credential_helper_runs_as_the_user(self):
        home = self.work / "home"
        home.mkdir()
        self.replace_file("/etc/passwd", f"root:x:0:0::{self.work}:/bin/sh\nada:x:4321:4321::{home}:/bin/sh\n")
        self.log_in({"credHelpers": {WITH_LOGIN: "mock"}}, home)
        helper = home / "docker-credential-mock"
        helper.write_text(f"""#!/bin/sh\n[ "$1 $(cat) $(id -u) $HOME" = "get {WITH_LOGIN} 4321 {home}" ] &&
                              echo '{{"Username": "ada", "Secret": "made:up"}}'""")
        helper.chmod(0o755)
        self.environment["PATH"] += f":{home}"
        self.assert_refused("needs `docker login`", "pull", f"{WITH_LOGIN}/tool:1")
        self.environment["SUDO_UID"] = "4321"
        self.assert_pulls(f"{WITH_LOGIN}/tool:1")

    def test_a_terminal_shows_progress(self):
        ours, theirs = pty.openpty()
        subprocess.run(["runcage", "image", "pull", f"{PLAIN}/tool:1"], stdout=theirs, stderr=theirs, env=self.environment, check=True)
        shown = b""
        while b"sha256:" not in shown:
            shown += os.read(ours, 4096)
        self.assertRegex(shown, rb"\rlayer 1 of 2 \[=+\] 0.2 of 0.2 MiB")

    def test_a_user_pulls_into_a_store_of_its_own(self):
        shutil.copytree(pathlib.Path(os.environ["RUNCAGE"]).parent / "libexec", self.work / "libexec")
        program = shutil.copy(os.environ["RUNCAGE"], self.work)
        os.chown(self.work, 4321, 4321)
        layer = tar(entry("closed/.wh..wh..opq"), entry("closed/.wh.a"), entry("file", b"x", uid=7))
        Image([layer]).push(f"{PLAIN}/rootless:1")
        self.run_program(program, "image", "pull", f"{PLAIN}/rootless:1", user=4321, group=4321)
        tree = self.work / ".local/state/runcage/images/v1/layers" / digest(layer)[7:] / "tree"
        self.assertEqual([(tree / "file").stat().st_uid, os.getxattr(tree / "closed", "user.overlay.opaque")], [4321, b"y"])
        self.assertTrue((tree / "closed/a").is_char_device())
        self.run_program(program, "image", "remove", f"{PLAIN}/rootless:1", user=4321, group=4321)
        self.assertFalse(tree.exists() or STORE.exists())


class Mocked(PullTest):
    def test_a_token_is_fetched_with_the_login_and_follows_no_redirect(self):
        storage = self.mock()
        registry = self.mock(lambda r: with_tokens(r) or (r.is_layer and r.reply(307, Location=f"http://{storage.host}{r.path}")))
        self.log_in({"auths": {registry.host: {"auth": AUTH}}})
        self.assert_pulls(registry.reference)
        asked, = (request for request in registry.requests if request.path.startswith("/token"))
        self.assertEqual([urllib.parse.unquote(asked.path), asked.headers["Authorization"]],
                         ["/token?scope=repository:team/tool:pull&service=the-mock", f"Basic {AUTH}"])
        self.assertEqual([request.headers["Authorization"] for request in storage.requests], [None])

    def test_an_identity_token_is_exchanged(self):
        registry = self.mock(with_tokens)
        self.log_in({"auths": {registry.host: {"identitytoken": "made&up"}}})
        self.assert_pulls(registry.reference)
        self.assertEqual(urllib.parse.parse_qs(registry.requests[1].body)["refresh_token"], ["made&up"])

    def test_a_host_that_was_redirected_to_cannot_ask_for_the_login(self):
        storage = self.mock(with_tokens)
        registry = self.mock(lambda r: r.reply(307, Location=f"http://{storage.host}{r.path}"))
        self.log_in({"auths": {registry.host: {"auth": AUTH}}})
        self.assert_refused("401", "pull", registry.reference)
        self.assertEqual([request.headers["Authorization"] for request in storage.requests], [None])

    def test_a_broken_download_is_resumed_or_begun_again(self):
        def rest(request):
            self.assertEqual(request.headers["Range"], "bytes=1000-")
            return request.reply(206, request.content[1000:], Content_Range=f"bytes 1000-{len(request.content) - 1}/*")

        def cut(request):
            return request.reply(200, request.content[:1000], Content_Length=len(request.content))

        for steps in [lambda r: r.reply(503, b"busy" * 9999), cut, rest], [cut, lambda r: False]:
            self.assert_pulls(self.mock(lambda r: r.is_layer and steps.pop(0)(r)).reference)
            self.assertEqual(steps, [])

    def test_a_stored_layer_is_not_fetched_again(self):
        self.import_tar(FIRST)
        registry = self.mock()
        self.assert_pulls(registry.reference)
        self.assertEqual(registry.downloads(), [registry.image.layers[1]["digest"]])

    def test_a_registry_that_lies_is_caught(self):
        wrong = digest(b"")
        for reason, intercept in [
                ("has the digest", lambda r: r.is_layer and r.reply(200, r.content[::-1])),
                ("more bytes than", lambda r: r.is_layer and r.reply(200, r.content + b"x")),
                (f"should be {wrong}", lambda r: r.reply(200, r.content, Docker_Content_Digest=wrong)),
                ("larger than", lambda r: r.reply(200, bytes((4 << 20) + 1))),
                ("schema 1", lambda r: r.reply(200, b'{"fsLayers": []}')),
                ("redirects", lambda r: r.reply(302, Location=r.path)),
                ("file", lambda r: r.reply(302, Location=f"file://{self.work}/manifest")),
                ("429: slow?[0m", lambda r: r.reply(429, b'{"errors": [{"message": "slow\\u001b[0m"}]}', Retry_After=999))]:
            self.assert_refused(reason, "pull", self.mock(intercept).reference)
        self.assert_refused(f"should be {wrong}", "pull", f"{self.mock().host}/tool@{wrong}")

    def test_an_image_past_the_limit_is_refused_before_any_download(self):
        registry = self.mock()
        self.assert_refused("may take 100KiB", "pull", "--max-size", "100KiB", registry.reference)
        self.assertEqual(registry.downloads(), [])

    def test_the_fetcher_is_confined(self):
        found = []
        registry = self.mock(lambda r: r.is_layer and found.append(self.assert_confined(helpers_of(pull.pid)[0])))
        pull = subprocess.Popen(["runcage", "image", "pull", registry.reference], env=self.environment)
        self.assertEqual([pull.wait(), [status["CapPrm"] for status in found]], [0, [["0" * 16]]])


class Tenants(PullTest):
    def pull_for(self, tenant, reference, *ranges, limit="1GiB", status=0):
        ranges = ranges or ["127.0.0.1/32"]
        return self.run_program(os.environ["TENANT_PULL"], tenant, reference, limit, *ranges, status=status)

    def serve_dns(self, address):
        server = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        server.bind(("127.0.0.53", 53))
        self.replace_file("/etc/resolv.conf", "nameserver 127.0.0.53\n")

        def answer():
            while True:
                query, client = server.recvfrom(512)
                record = b"\xc0\x0c\0\1\0\1\0\0\0\0\0\4" + socket.inet_aton(address) if query[-3] == 1 else b""
                server.sendto(query[:2] + b"\x81\x80\0\1\0" + bytes([bool(record), 0, 0, 0, 0]) + query[12:] + record, client)

        threading.Thread(target=answer, daemon=True).start()

    def test_no_redirect_realm_or_name_leads_to_an_address_that_the_gateway_refuses(self):
        inner = self.mock(lambda r: r.path.startswith("/token") and with_tokens(r), address="127.0.0.2")
        self.serve_dns("127.0.0.2")
        for reference in [inner.reference, *(self.mock(intercept).reference for intercept in [
                lambda r: r.reply(307, Location=f"http://{inner.host}{r.path}"),
                lambda r: r.reply(307, Location=f"http://inner.test:{inner.server_port}{r.path}"),
                lambda r: r.reply(307, Location=f"http://[::ffff:127.0.0.2]:{inner.server_port}{r.path}"),
                lambda r: with_tokens(r, f"http://{inner.host}/token")])]:
            inner.requests.clear()
            self.assertRegex(self.pull_for("a", reference, status=1), "may not reach .*special address")
            self.assertEqual(inner.requests, [])
            self.pull_for("a", reference, "127.0.0.0/8", "::ffff:0.0.0.0/96")
            self.assertNotEqual(inner.requests, [])

    def test_no_redirect_leads_to_a_name_in_network_deny(self):
        inner = self.mock()
        self.replace_file("/etc/hosts", "127.0.0.1 inner.test\n")
        outer = self.mock(lambda r: r.reply(307, Location=f"http://inner.test:{inner.server_port}{r.path}"))
        self.environment["NETWORK_DENY"] = f"inner.test:{inner.server_port}"
        self.assertIn("inner.test, which is in network.deny", self.pull_for("a", outer.reference, status=1))
        self.assertEqual(inner.requests, [])
        del self.environment["NETWORK_DENY"]
        self.pull_for("a", outer.reference)

    def test_network_proxy_carries_the_pull_and_addresses_are_still_judged(self):
        proxy = self.mock(lambda r: r.headers["Host"] == "localhost:9" and r.reply(307, Location=f"http://127.0.0.2:9{r.path}"))
        self.environment["NETWORK_PROXY"] = proxy.host
        self.assertIn("may not reach 127.0.0.2", self.pull_for("a", "localhost:9/tool:1", status=1))
        self.assertEqual(set(proxy.tunnels), {"localhost:9"})
        self.pull_for("a", "localhost:9/tool:1", "127.0.0.2/32")
        self.assertEqual(set(proxy.tunnels), {"localhost:9", "127.0.0.2:9"})

    def test_nothing_of_the_operators_is_used(self):
        Image([FIRST, SECOND]).push(f"{PLAIN}/tool:1")
        self.log_in({"auths": {WITH_LOGIN: {"auth": AUTH}}})
        self.trust_registry()
        for host, reason in (WITH_LOGIN, "only public images"), (WITH_TLS, "certificate"):
            self.assertIn(reason, self.pull_for("a", f"{host}/tool:1", status=1))
            self.assert_pulls(f"{host}/tool:1")
        proxy, registry = self.mock(), self.mock()
        self.environment["http_proxy"] = f"http://ada:made-up@{proxy.host}"
        self.pull_for("a", registry.reference)
        self.assertEqual(proxy.requests, [])
        self.image("pull", registry.reference)
        self.assertIn("Proxy-Authorization", proxy.requests[0].headers)

    def test_naming_another_tenants_layer_does_not_give_it(self):
        registry = self.mock()
        self.pull_for("a", registry.reference)
        thief = self.mock(image=Image([SECOND], alter=lambda config, _: config["rootfs"].update(diff_ids=[digest(FIRST)])))
        self.assertIn("its content has the digest", self.pull_for("b", thief.reference, status=1))
        self.pull_for("a", registry.reference)
        self.assertEqual(len(registry.downloads()), 2)
        self.pull_for("b", registry.reference)
        self.assertEqual([len(registry.downloads()), len(os.listdir(STORE / "layers"))], [4, 2])

    def test_pulls_at_the_same_time_fetch_a_layer_once(self):
        registry = self.mock()
        with concurrent.futures.ThreadPoolExecutor(4) as pool:
            list(pool.map(self.pull_for, "aaaa", [registry.reference] * 4))
        self.assertEqual(len(registry.downloads()), 2)

    def test_limits_storage_bounds_each_tenant_and_the_operators_layers_are_free(self):
        one, other = self.mock(), self.mock(image=Image([tar(entry("other", NOISE))]))
        self.pull_for("a", one.reference, limit="300KiB")
        self.assertIn("limits.storage", self.pull_for("a", other.reference, limit="300KiB", status=1))
        self.assertEqual(len(os.listdir(STORE / "layers")), 2)
        self.pull_for("b", other.reference, limit="300KiB")
        self.import_tar(FIRST)
        self.pull_for("a", other.reference, limit="300KiB")
