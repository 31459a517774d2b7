#!/usr/bin/python3
"""Seeded random edits of the working directory, and a listing of it to compare. Both work inside a sandbox too:

    runcage sandbox exec -i ID -- python3 - edit SEED COUNT <edits.py

edits.py edit SEED COUNT   makes COUNT edits, which depend only on SEED and on the tree
edits.py tree              prints each path with its type, mode and content
edits.py git-tree          likewise, but only what a patch can carry
"""
import hashlib
import os
import random
import shutil
import stat
import sys

NAMES = [b"a", b"b", b"c", b"a.txt", b"a-b", b"two words", b" lead", b"trail ", b"-dash", b"tab\there", b"new\nline", b'q"uote',
         b"back\\slash", "caf\u00e9".encode(), b"\xff\xfe", b"\x1b[31m", b"*?[", b"!bang", b".hidden", b"a b", b"x" * 200]


def walk(directory=b"."):
    for name in sorted(os.listdir(directory)):
        path = os.path.join(directory, name)
        if name != b".git":
            yield path
            if is_directory(path):
                yield from walk(path)


def is_directory(path):
    return stat.S_ISDIR(os.lstat(path).st_mode)


def is_file(path):
    return stat.S_ISREG(os.lstat(path).st_mode)


def read(path):
    with open(path, "rb") as file:
        return file.read()


def write(path, content):
    with open(path, "wb") as file:
        file.write(content)


def remove(path):
    (shutil.rmtree if is_directory(path) else os.unlink)(path)


class Editor:
    def __init__(self, seed):
        self.random = random.Random(seed)

    def pick(self, test=lambda path: True):
        """Raises IndexError if there is no such path."""
        return self.random.choice([path for path in walk() if test(path)])

    def place(self):
        directory = self.random.choice([b".", *(path for path in walk() if is_directory(path) and len(path) < 600)])
        return self.random.choice([path for name in NAMES if not os.path.lexists(path := os.path.join(directory, name))])

    def content(self):
        lines = [b"line %d" % self.random.randrange(9) for _ in range(self.random.randrange(1, 30))]
        return self.random.choice([b"", b"\n".join(lines), b"\n".join(lines) + b"\n", b"\r\n".join(lines), b"-- a\n++ b\n\\ c\n",
                                   b"\0" + self.random.randbytes(self.random.randrange(3000)), b"latin \xe9\n"])

    def make(self, path):
        kind = self.random.randrange(6)
        if kind == 0:
            os.symlink(self.random.choice([b"../a", b"/etc/passwd", b"nowhere", *NAMES]), path)
        elif kind <= 2:
            os.mkdir(path)
            for name in self.random.sample(NAMES, self.random.randrange(4)):
                write(os.path.join(path, name), self.content())
        else:
            write(path, self.content())

    def create(self):
        self.make(self.place())

    def replace(self):
        remove(path := self.pick())
        self.make(path)

    def delete(self):
        remove(self.pick())

    def change(self):
        old = read(path := self.pick(is_file))
        cut = self.random.randrange(len(old) + 1)
        write(path, old[:cut] + self.content() + old[cut + self.random.randrange(20):])

    def rewrite_unchanged(self):
        write(path := self.pick(is_file), read(path))

    def chmod(self):
        path = self.pick(lambda path: not os.path.islink(path))
        os.chmod(path, self.random.choice([0o755, 0o700, 0o775] + ([0o644, 0o600, 0o664] if is_file(path) else [])))

    def move(self, source):
        target = self.place()
        if not target.startswith(source + b"/"):
            # overlayfs moves no lower directory whose path is over 256 bytes. Like mv, this then copies it.
            shutil.move(os.fsdecode(source), os.fsdecode(target))

    def rename(self):
        self.move(self.pick())

    def rename_directory(self):
        self.move(self.pick(is_directory))

    def link(self):
        os.link(self.pick(is_file), self.place())

    def edit(self, count):
        edits = [self.create] * 4 + [self.change, self.rename_directory] * 2 + [
            self.replace, self.delete, self.rewrite_unchanged, self.chmod, self.rename, self.link]
        while count > 0:
            try:
                self.random.choice(edits)()
                count -= 1
            except IndexError:
                continue


def show(for_git):
    for path in walk():
        mode = os.lstat(path).st_mode
        if stat.S_ISLNK(mode):
            print(path, "->", os.readlink(path))
        elif stat.S_ISREG(mode):
            print(path, oct(mode & 0o100 if for_git else mode), hashlib.sha256(read(path)).hexdigest())
        elif not for_git:
            print(path, oct(mode))


if sys.argv[1] == "edit":
    os.umask(0o022)
    Editor(int(sys.argv[2])).edit(int(sys.argv[3]))
else:
    show({"tree": False, "git-tree": True}[sys.argv[1]])
