"""Imports of ordinary, odd and hostile archives."""
import bz2
import gzip
import json
import lzma
import os
import pathlib
import stat
import struct
import subprocess
import tarfile

from oci import Image, compress, digest
from support import (STORE, StoreTest, contents, directory, entry, hard_link, helpers_of, symlink, tar, tar_of,
                     until)

HELLO = tar(entry("hello", b"world"))
BUSYBOX = tar(entry("bin/busybox", pathlib.Path("/bin/busybox").read_bytes(), mode=0o755), symlink("bin/sh", "busybox"))


def docker_save(*images):
    """Each image is its tags and an Image. A repeated layer is a link, as Docker writes it."""
    entries, manifest, paths = [], [], {}
    for tags, image in images:
        config = image.config_digest[7:] + ".json"
        entries.append(entry(config, image.blobs[image.config_digest]))
        manifest.append({"Config": config, "RepoTags": tags, "Layers": []})
        for layer in image.layers:
            path = f"{len(entries)}/layer.tar"
            first = paths.setdefault(layer["digest"], path)
            entries.append(entry(path, image.blobs[layer["digest"]]) if first == path else symlink(path, f"../{first}"))
            manifest[-1]["Layers"].append(path)
    return tar(*entries, entry("manifest.json", json.dumps(manifest).encode()))


class Forms(StoreTest):
    def test_a_plain_tar_is_the_same_image_in_any_compression(self):
        for content in HELLO, gzip.compress(HELLO), compress(HELLO, "zstd"), lzma.compress(HELLO), bz2.compress(HELLO):
            (self.work / "file").write_bytes(content)
            self.assertEqual(self.image("import", self.work / "file", "test"), f"test {digest(HELLO)}\n")
        self.assertEqual(contents(self.trees("test")[0]), {"hello": b"world"})

    def test_a_layout_is_a_directory_or_a_tar_and_gives_its_settings(self):
        image = Image([HELLO], {"Env": ["A=b c"], "WorkingDir": "/w", "User": "1:2"}, "zstd")
        files = image.in_index_after(Image([tar(entry("other"))], architecture="s390x")).layout()
        self.image("import", self.layout(files), "directory")
        self.import_tar(gzip.compress(tar_of(files)), "archive")
        for listed in self.images().values():
            self.assertEqual([listed[key] for key in ("digest", "layers", "env", "workdir", "user", "kind")],
                             [image.top["digest"], [digest(HELLO)[7:]], ["A=b c"], "/w", "1:2", "imported"])

    def test_the_name_chooses_among_the_images_of_docker_save(self):
        first, second = Image([HELLO], compression=None), Image([HELLO, tar(entry("two")), HELLO], compression=None)
        archive = docker_save((["one:latest"], first), (["two:1"], second))
        self.assert_refused("one:latest, two:1", "import", "-", "three", stdin=archive)
        self.import_tar(archive, "two:1")
        self.assertEqual([list(contents(tree)) for tree in self.trees("two:1")], [["two"], ["hello"]])
        self.import_tar(docker_save((None, first)), "any")
        self.assertEqual(self.images()["any"]["digest"], first.config_digest)

    def test_a_root_may_have_a_manifest_of_its_own(self):
        self.assertEqual(contents(self.import_tar(tar(entry("manifest.json", b"{}")))), {"manifest.json": b"{}"})

    def test_what_is_no_archive_is_refused(self):
        for content in b"", b"hello" * 500, HELLO[:514], gzip.compress(tar(entry("a", os.urandom(9999))))[:5000]:
            self.assert_refused("runcage: import -: ", "import", "-", "test", stdin=content)
        self.assert_refused("no OCI layout", "import", self.work, "test")
        self.assert_refused("printable", "import", "-", "a\nb", stdin=HELLO)


class Files(StoreTest):
    def test_owners_modes_times_links_and_attributes_are_kept(self):
        capability = struct.pack("<5I", 0x02000001, 1 << 13, 0, 0, 0)
        attributes = {"user.note": "kept", "security.capability": capability.decode()}
        tree = self.import_tar(tar(
            directory("./", mode=0o751), entry("closed/early"), directory("closed", mode=0o500, uid=7), directory("old", mtime=1000), entry("old/file"),
            entry("closed/tool", b"x", mode=0o6755, uid=1000, gid=65535, mtime=2000,
                  pax_headers={f"SCHILY.xattr.{name}": value for name, value in attributes.items()}),
            hard_link("same", "./closed/tool"), symlink("link", "/nowhere"), entry("pipe", kind=tarfile.FIFOTYPE),
            entry("twice", b"old"), entry("twice", b"new"), entry("far", uid=1 << 20, gid=5)))
        found = {name: os.lstat(tree / name) for name in (".", "closed", "closed/tool", "same", "pipe", "far")}
        self.assertEqual({name: (stat.filemode(s.st_mode), s.st_uid, s.st_gid) for name, s in found.items()}, {
            ".": ("drwxr-x--x", 0, 0), "closed": ("dr-x------", 7, 0), "closed/tool": ("-rwsr-sr-x", 1000, 65535),
            "same": ("-rwsr-sr-x", 1000, 65535), "pipe": ("prw-r--r--", 0, 0), "far": ("-rw-r--r--", 65534, 5)})
        self.assertEqual([(tree / "old").stat().st_mtime, found["same"].st_mtime, found["same"].st_nlink], [1000, 2000, 2])
        self.assertEqual([os.readlink(tree / "link"), (tree / "twice").read_bytes()], ["/nowhere", b"new"])
        self.assertEqual([os.getxattr(tree / "same", name) for name in attributes], [b"kept", capability])

    def test_names_keep_their_bytes(self):
        names = ["caf\u00e9", "cafe\u0301", "\udcff\udcfe", "a\nb", "back\\slash", "/".join(["long" * 50] * 15)]
        for form in tarfile.PAX_FORMAT, tarfile.GNU_FORMAT:
            tree = self.import_tar(tar(*map(entry, names), symlink("link", names[1]), form=form))
            self.assertEqual(sorted(contents(tree)), sorted(names + ["link"]))

    def test_a_sparse_file_keeps_its_length(self):
        with open(self.work / "holes", "wb") as file:
            file.seek(1 << 20)
            file.write(b"middle")
            file.truncate(2 << 20)
        tree = self.import_tar(subprocess.check_output(["tar", "-C", self.work, "-Sc", "holes"]))
        self.assertTrue(contents(tree) == contents(self.work))

    def test_devices_and_orders_to_overlayfs_are_dropped_and_counted(self):
        orders = {f"SCHILY.xattr.{name}": "y" for name in ("trusted.overlay.opaque", "user.overlay.redirect")}
        said = self.image("import", "-", "test", stdin=tar(
            entry("disk", kind=tarfile.BLKTYPE, devmajor=8), entry("zero", kind=tarfile.CHRTYPE),
            hard_link("again", "disk"), directory("d", pax_headers=orders)))
        self.assertRegex(said, r"device files left out: 3\n.*extended attributes left out: 2\n")
        self.assertEqual(os.listdir(self.trees("test")[0]), ["d"])
        self.assertEqual(os.listxattr(self.trees("test")[0] / "d"), [])

    def test_whiteouts_hide_only_what_is_below(self):
        layers = [tar(entry("t/below-all")), tar(entry(".wh..wh..opq")), BUSYBOX,
                  tar(*map(entry, ["t/gone", "t/stays", "t/opaque/old", "t/remade/old", "t/merged/old"])),
                  tar(*map(entry, ["t/.wh.gone", "t/opaque/new", "t/opaque/.wh..wh..opq", "t/.wh.remade",
                                   "t/remade/new", "t/merged/new", "t/own", "t/.wh.own"]))]
        self.image("import", self.layout(Image(layers, compression=None).layout()), "test")
        seen = self.run_program("runcage", "once", "--image", "test", "--", "/bin/busybox", "find", "/t", "-type", "f")
        self.assertEqual(sorted(seen.split()),
                         ["/t/merged/new", "/t/merged/old", "/t/opaque/new", "/t/own", "/t/remade/new", "/t/stays"])


class Hostile(StoreTest):
    def test_no_name_and_no_link_leads_outside(self):
        (self.work / "canary").write_text("untouched")
        self.work.chmod(0o777)
        outside, up = str(self.work), "../" * 12 + str(self.work)
        for reason, *entries in [
                ('".."', entry(f"{up}/new")), ('".."', hard_link("a", f"{up}/canary")),
                ("not in the same layer", hard_link("a", f"{outside}/canary")),
                ("not in the same layer", symlink("out", outside), hard_link("a", "out/canary")),
                ("out/new", symlink("out", up), entry("out/new/file")),
                ("names no file", entry("a/.wh...")), ("must be a directory", symlink(".", outside))]:
            self.assert_refused(reason, "import", "-", "test", stdin=tar(*entries))
        tree = self.import_tar(tar(entry(f"{outside}/absolute"), symlink("out", outside), entry("out/through"),
                                   entry("out/.wh..wh..opq"), symlink("file", f"{outside}/canary"), entry("file", b"x")))
        self.assertEqual(sorted(os.listdir(tree / outside[1:])), ["absolute", "through"])
        self.assertEqual([contents(self.work), os.listxattr(self.work)], [{"canary": b"untouched"}, []])

    def test_a_layout_gives_no_file_from_outside(self):
        files = Image([HELLO]).layout()
        path = pathlib.Path(self.layout(files))
        (path / "index.json").rename(self.work / "index.json")
        (path / "index.json").symlink_to(self.work / "index.json")
        self.assert_refused("index.json", "import", path, "test")

    def test_every_digest_is_verified(self):
        image = Image([HELLO], compression=None)
        for name in (name for name in image.layout() if name.startswith("blobs/")):
            files = image.layout()
            files[name] = files[name].replace(b"l", b"L", 1)
            self.assert_refused(f"what should be sha256:{name[13:]} has", "import", self.layout(files), "test")
        liar = Image([HELLO], alter=lambda config, _: config["rootfs"].update(diff_ids=[digest(BUSYBOX)]))
        self.assert_refused(f"its content has the digest {digest(HELLO)}", "import", self.layout(liar.layout()), "test")

    def test_a_document_that_cannot_be_run_is_refused_by_its_cause(self):
        for reason, image in [
                ("is for linux/s390x", Image([HELLO], architecture="s390x")),
                ("only for: linux/s390x", Image([HELLO], architecture="s390x").in_index_after()),
                ("has 0 layers", Image([])), ("NAME=VALUE", Image([HELLO], {"Env": ["A"]})),
                ("but the config 0", Image([HELLO], alter=lambda config, _: config.pop("rootfs"))),
                ("not a layer", Image([HELLO], alter=lambda _, m: m["layers"][0].update(mediaType="text/plain"))),
                ("sha256 digest", Image([HELLO], alter=lambda _, m: m["layers"][0].update(digest="sha256:../x")))]:
            self.assert_refused(reason, "import", self.layout(image.layout()), "test")

    def test_limits_hold_for_sizes_bombs_and_counts(self):
        promise = entry("huge", size=1 << 40)[0].tobuf()
        self.assert_refused("may take 32GiB (--max-size)", "import", self.layout(Image([promise]).layout()), "test")
        small = ("import", "--max-size", "1MiB", "--max-files", "10")
        self.assert_refused("may take 1MiB", *small, "-", "test", stdin=gzip.compress(HELLO + bytes(4 << 20), 1))
        for layers in [HELLO + bytes(4 << 20)], [tar(entry(name, bytes(600 << 10))) for name in "ab"]:
            self.assert_refused("may take 1MiB", *small, self.layout(Image(layers).layout()), "test")
        for content in tar(*map(entry, "abcdefghijk")), tar(entry("d/" * 10 + "file")):
            self.assert_refused("may have 10 files", *small, "-", "test", stdin=content)
        self.image(*small, "-", "test", stdin=tar(*map(entry, "abcdefghij")))

    def test_the_reader_is_confined(self):
        with subprocess.Popen(["runcage", "image", "import", "-", "test"], stdin=subprocess.PIPE) as importing:
            status = self.assert_confined(until(lambda: helpers_of(importing.pid))[0])
            importing.communicate(HELLO)
        self.assertEqual([status["CapPrm"], importing.returncode], [["0" * 16], 0])

    def test_the_unpacker_is_confined(self):
        job = {"kind": "JOB_UNPACK", "tree": str(self.work), "first_id": 1 << 30, "max_bytes": 1 << 20, "max_files": 9}
        program = pathlib.Path(os.environ["RUNCAGE"]).parent / "libexec/runcage/runcage-image"
        command = ["sh", "-c", 'exec "$0" 3>/dev/null 5<&0 <<E\n' + json.dumps(job) + "\nE", program]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as unpacker:
            self.assert_confined(unpacker.pid)
            for kind in "user", "net", "mnt":
                self.assertNotEqual(os.readlink(f"/proc/{unpacker.pid}/ns/{kind}"), os.readlink(f"/proc/self/ns/{kind}"))
            unpacker.communicate(HELLO)
        self.assertEqual(contents(self.work), {"hello": b"world"})


class Store(StoreTest):
    def test_a_shared_layer_stays_until_its_last_image_goes(self):
        self.import_tar(HELLO, "../../a")
        self.image("import", self.layout(Image([HELLO, tar(entry("more"))]).layout()), "b")
        self.assertEqual(len(os.listdir(STORE / "layers")), 2)
        self.assertRegex(self.image("list"), r"NAME .*\nb +- +imported +sha256:.*\n\.\./\.\./a ")
        self.image("remove", "b")
        self.assertEqual(os.listdir(STORE / "layers"), [digest(HELLO)[7:]])
        self.assertIn('there is no image "../../a"', self.image("remove", "--tenant", "t", "../../a", status=1))
        self.image("remove", "../../a")
        self.assert_store_is_empty()

    def test_a_running_sandbox_keeps_the_layers_of_a_removed_image(self):
        self.image("import", self.layout(Image([BUSYBOX, HELLO], compression=None).layout()), "test")
        command = ["runcage", "once", "--image", "test", "--", "/bin/sh", "-c", "echo up; read x; busybox cat /hello"]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as sandbox:
            self.assertEqual(sandbox.stdout.readline(), b"up\n")
            self.image("remove", "test")
            self.assertEqual(self.run_program("runcage", "gc"), "")
            self.assertEqual(sandbox.communicate(b"\n")[0], b"world")
        self.assert_gc_empties_store()

    def test_gc_removes_no_layer_while_a_record_is_damaged(self):
        tree = self.import_tar(HELLO)
        record = next(STORE.glob("records/*/*.json"))
        record.write_text("{")
        self.assertIn(str(record), self.run_program("runcage", "gc", status=1))
        self.assertTrue(tree.exists())
        self.image("remove", "test")
        self.assert_store_is_empty()

    def test_no_other_user_can_read_it(self):
        hello = self.import_tar(HELLO) / "hello"
        self.assertEqual(self.run_program("cat", hello), "world")
        self.assertIn("Permission denied", self.run_program("cat", hello, user=1000, group=1000, status=1))
