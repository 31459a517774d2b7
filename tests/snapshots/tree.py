"""Runs inside a sandbox. `edit SEED COUNT` makes the edits that ../edits.py lacks, of owners, times and attributes,
among others that move nothing. Both it and `show` then describe the trees."""
import hashlib
import os
import random
import shutil
import stat
import sys

# The second lies in the host's /usr, which is an overlay of its own.
TOPS = [b"/workspace", b"/usr/local/src"]
NAMES = [b"a", b"b", b"c", b"d", b"e", b"two words", b"new\nline", b"-rf", b"\xff\xfe", b".wh.a", b"n" * 255]


def walk(path):
    yield path
    if stat.S_ISDIR(os.lstat(path).st_mode):
        for name in sorted(os.listdir(path)):
            yield from walk(path + b"/" + name)


def remove(path):
    if os.path.isdir(path) and not os.path.islink(path):
        shutil.rmtree(path)
    elif os.path.lexists(path):
        os.unlink(path)


def write(path, mode, data, offset=0):
    with open(path, mode) as file:
        file.seek(offset)
        file.write(data)


def edit(chance):
    paths = list(walk(chance.choice(TOPS)))
    kinds = {path: stat.S_IFMT(os.lstat(path).st_mode) for path in paths}
    new = chance.choice([path for path in paths if kinds[path] == stat.S_IFDIR]) + b"/" + chance.choice(NAMES)
    old = chance.choice(paths[1:] or [new])
    file = chance.choice([path for path in paths if kinds[path] == stat.S_IFREG] or [new + b"/absent"])
    data = chance.randbytes(chance.randrange(99))
    edits = [
        (5, lambda: write(new, "xb", data)),
        (5, lambda: os.mkdir(new)),
        (1, lambda: remove(old)),
        (1, lambda: (remove(old), os.mkdir(old))),
        (1, lambda: (remove(old), write(old, "xb", data))),
        (2, lambda: write(file, "r+b", data, chance.choice([0, 7, 99999]))),
        (1, lambda: os.symlink(chance.choice(NAMES), new)),
        (1, lambda: os.path.islink(old) or os.chmod(old, chance.randrange(0o10000))),
        (1, lambda: os.lchown(old, chance.randrange(2000), chance.randrange(2000))),
        (1, lambda: os.utime(old, (0, chance.randrange(10**9)), follow_symlinks=False)),
        (1, lambda: os.setxattr(old, "user.note", data, follow_symlinks=False)),
    ]
    try:
        chance.choices([action for _, action in edits], [weight for weight, _ in edits])[0]()
    except OSError:
        pass  # Many edits make no sense, such as making a file that exists.


def describe(path):
    status = os.lstat(path)
    facts = [path, oct(status.st_mode), status.st_uid, status.st_gid]
    if stat.S_ISLNK(status.st_mode):
        return facts + [os.readlink(path)]
    if stat.S_ISREG(status.st_mode):
        with open(path, "rb") as file:
            facts.append(hashlib.sha256(file.read()).hexdigest())
    # gVisor keeps times of its own for what it has cached.
    if path not in TOPS and "gvisor" not in sys.argv:
        facts += [status.st_mtime_ns, [(name, os.getxattr(path, name)) for name in sorted(os.listxattr(path))]]
    return facts


if sys.argv[1] == "edit":
    seeded = random.Random(sys.argv[2])
    for _ in range(int(sys.argv[3])):
        edit(seeded)
for top in TOPS:
    for entry in walk(top):
        print(describe(entry))
