"""Kills, races and a full disk. IMAGE_KILLS and IMAGE_SEED set the number and the times of the kills."""
import concurrent.futures
import contextlib
import os
import random
import signal
import subprocess
import time

from oci import Image, digest
from support import STORE, StoreTest, contents, entry, helpers_of, tar, tar_of

RANDOM = random.Random(int(os.environ.get("IMAGE_SEED", 1)))
FILES = [{f"{layer}/{number}": RANDOM.randbytes(8000) for number in range(40)} for layer in range(3)]
TARS = [tar_of(files) for files in FILES]
EXPECTED = {digest(content)[7:]: files for content, files in zip(TARS, FILES)}
IMAGE = Image(TARS)
REFERENCE = "127.0.0.1:5000/crashes:1"


class Crashes(StoreTest):
    @classmethod
    def setUpClass(cls):
        IMAGE.push(REFERENCE)

    def setUp(self):
        super().setUp()
        (self.work / "image.tar").write_bytes(tar_of(IMAGE.layout()))
        self.writers = [["pull", REFERENCE], ["import", self.work / "image.tar", REFERENCE]]

    def assert_whole(self):
        """Returns whether the image is there."""
        layers = os.listdir(STORE / "layers") if (STORE / "layers").exists() else []
        for layer in layers:
            self.assertTrue(contents(STORE / "layers" / layer / "tree") == EXPECTED[layer], layer)
        images = self.images()
        for image in images.values():
            self.assertEqual([image["layers"], set(layers)], [list(EXPECTED), set(EXPECTED)])
        return bool(images)

    def duration(self, *arguments):
        began = time.monotonic()
        self.image(*arguments)
        return time.monotonic() - began

    def test_random_kills_leave_only_whole_layers_and_garbage(self):
        remove = ["remove", REFERENCE]
        plans = [(arguments, self.duration(*arguments)) for writer in self.writers for arguments in (writer, remove)]
        for number in range(int(os.environ.get("IMAGE_KILLS", 24))):
            arguments, seconds = plans[number % len(plans)]
            if arguments is remove:
                self.image(*self.writers[1])
            process = subprocess.Popen(["runcage", "image", *arguments], env=self.environment,
                                       stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
            time.sleep(RANDOM.uniform(0, seconds))
            victims = [process.pid, *(helpers_of(process.pid) if RANDOM.random() < 0.3 else [])]
            with contextlib.suppress(ProcessLookupError):
                os.kill(int(victims[-1]), signal.SIGKILL)
            succeeded = process.wait() == 0
            present = self.assert_whole()
            if succeeded:
                self.assertEqual(present, arguments is not remove)
            if present:
                self.image(*remove)
            self.assert_gc_empties_store()

    def test_writers_race_each_other_and_gc(self):
        def write(arguments, name):
            for _ in range(3):
                self.image(*arguments)
                self.assertTrue([contents(tree) for tree in self.trees(name)] == FILES)
                self.image("remove", name)

        with concurrent.futures.ThreadPoolExecutor() as pool:
            writers = [pool.submit(write, self.writers[0], REFERENCE),
                       *(pool.submit(write, [*self.writers[1][:2], name], name) for name in "ab")]
            while concurrent.futures.wait(writers, 0.01).not_done:
                self.run_program("runcage", "gc")
            for writer in writers:
                writer.result()
        self.run_program("runcage", "gc")
        self.assert_store_is_empty()

    def test_a_full_disk_loses_nothing_and_leaves_nothing(self):
        STORE.parent.mkdir(parents=True)
        subprocess.run(["mount", "-t", "tmpfs", "-o", "mode=700", "store", STORE.parent], check=True)
        self.addCleanup(subprocess.run, ["umount", STORE.parent], check=True)
        kept = self.import_tar(tar(entry("kept", b"whole")), "kept")
        for number, option in enumerate(["size=12k", "size=200k", "size=500k", "size=800k", "size=1100k",
                                         "size=9m,nr_inodes=14", "nr_inodes=60", "nr_inodes=140"]):
            subprocess.run(["mount", "-o", f"remount,{option}", STORE.parent], check=True)
            writer = self.writers[number % 2 if number < 4 else 0]
            self.assertIn("no space left on device", self.image(*writer, status=1).lower())
            self.assertEqual([list(self.images()), contents(kept)], [["kept"], {"kept": b"whole"}])
            self.assertEqual([*STORE.glob("layers/*"), *STORE.glob("staging/*")], [kept.parent])
        subprocess.run(["mount", "-o", "remount,nr_inodes=1000", STORE.parent], check=True)
        self.image("remove", "kept")
        self.image(*self.writers[0])
        self.assertTrue(self.assert_whole())

    def test_a_floor_of_free_space_is_left_to_the_host(self):
        STORE.parent.mkdir(parents=True)
        subprocess.run(["mount", "-t", "tmpfs", "-o", "mode=700,size=100m", "store", STORE.parent], check=True)
        self.addCleanup(subprocess.run, ["umount", STORE.parent], check=True)
        with open(STORE.parent / "filler", "wb") as filler:
            os.posix_fallocate(filler.fileno(), 0, 96 << 20)
            for writer in self.writers:
                self.assertIn("kept for the host", self.image(*writer, status=1))
            filler.truncate(90 << 20)
        self.image(*self.writers[0])
        self.assertTrue(self.assert_whole())
