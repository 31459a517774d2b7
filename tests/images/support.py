"""What the tests of the image store share. They run in the test host, through the bats files beside this one."""
import io
import json
import os
import pathlib
import shutil
import subprocess
import tarfile
import tempfile
import time
import unittest

from oci import write_files

STORE = pathlib.Path("/var/lib/runcage/images/v1")
assert os.path.exists("/run/test-host"), "run this through tests/host.sh"


def entry(name, content=b"", kind=tarfile.REGTYPE, **fields):
    info = tarfile.TarInfo(name)
    info.type, info.size, info.mode = kind, len(content), 0o755 if kind == tarfile.DIRTYPE else 0o644
    for key, value in fields.items():
        setattr(info, key, value)
    return info, content


def directory(name, **fields):
    return entry(name, kind=tarfile.DIRTYPE, **fields)


def symlink(name, target):
    return entry(name, kind=tarfile.SYMTYPE, linkname=target)


def hard_link(name, target):
    return entry(name, kind=tarfile.LNKTYPE, linkname=target)


def tar(*entries, form=tarfile.PAX_FORMAT):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w", format=form) as archive:
        for info, content in entries:
            archive.addfile(info, io.BytesIO(content))
    return buffer.getvalue()


def tar_of(files):
    return tar(*(entry(name, content) for name, content in files.items()))


def contents(tree):
    return {str(path.relative_to(tree)): path.read_bytes() for path in tree.rglob("*") if path.is_file()}


def until(condition):
    deadline = time.monotonic() + 60
    while not (result := condition()):
        assert time.monotonic() < deadline, "never came true"
        time.sleep(0.005)
    return result


def helpers_of(pid):
    return subprocess.run(["pgrep", "-P", str(pid), "runcage-image"], stdout=subprocess.PIPE, text=True).stdout.split()


def status_of(pid):
    lines = pathlib.Path(f"/proc/{pid}/status").read_text().splitlines()
    return {key: value.split() for key, value in (line.split(":", 1) for line in lines)}


class StoreTest(unittest.TestCase):
    def setUp(self):
        self.work = pathlib.Path(tempfile.mkdtemp())
        self.work.chmod(0o755)
        self.environment = {"PATH": os.environ["PATH"], "HOME": str(self.work)}
        self.addCleanup(shutil.rmtree, self.work)
        self.addCleanup(shutil.rmtree, STORE.parent, ignore_errors=True)

    def run_program(self, *arguments, status=0, stdin=b"", **options):
        done = subprocess.run(arguments, input=stdin, capture_output=True, env=self.environment, timeout=100, **options)
        output = (done.stdout + done.stderr).decode()
        self.assertEqual(done.returncode, status, output)
        return output

    def image(self, *arguments, **options):
        return self.run_program("runcage", "image", *arguments, **options)

    def images(self):
        return {image["name"]: image for image in json.loads(self.image("list", "--json"))}

    def trees(self, name):
        return [STORE / "layers" / layer / "tree" for layer in self.images()[name]["layers"]]

    def import_tar(self, content, name="test"):
        """Returns the highest layer's tree."""
        self.image("import", "-", name, stdin=content)
        return self.trees(name)[-1]

    def layout(self, files):
        path = tempfile.mkdtemp(dir=self.work)
        write_files(path, files)
        return path

    def assert_store_is_empty(self):
        self.assertEqual([*STORE.glob("layers/*"), *STORE.glob("staging/*"), *STORE.glob("records/*/*.json")], [])

    def assert_gc_empties_store(self):
        """A killed process's children may hold its layers for a moment longer."""
        until(lambda: (self.run_program("runcage", "gc"), not [*STORE.glob("layers/*"), *STORE.glob("staging/*")])[1])
        self.assert_store_is_empty()

    def assert_refused(self, reason, *arguments, **options):
        self.assertIn(reason, self.image(*arguments, status=1, **options))
        self.assert_store_is_empty()

    def assert_confined(self, pid):
        until(lambda: status_of(pid)["Seccomp_filters"] != status_of("self")["Seccomp_filters"])
        status = status_of(pid)
        self.assertNotIn("0", status["Uid"] + status["Gid"] + status["Groups"])
        self.assertEqual(status["NoNewPrivs"], ["1"])
        self.assertFalse(os.path.exists(f"/proc/{pid}/root/usr"))
        return status
