"""`rewinds.py SEED ROUNDS`: edits a sandbox, snapshots it and rewinds it at random, and compares its trees."""
import difflib
import glob
import json
import os
import pathlib
import random
import subprocess
import sys

seed, rounds = sys.argv[1], int(sys.argv[2])
chance = random.Random(seed)
program = pathlib.Path(__file__).with_name("tree.py").read_text()


def sandbox(*words):
    done = subprocess.run(["runcage", "sandbox", *words], stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert done.returncode == 0, f"seed {seed}: {words[0]}: {done.stderr}"
    return done.stdout


def tree(*words):
    return sandbox("exec", box, "--", "/usr/bin/python3", "-IS", "-c", program, *words, os.getenv("BACKEND", "")).splitlines()


def rewind(name):
    sandbox("rewind", box, name)
    difference = list(difflib.unified_diff(trees[name], tree("show"), lineterm=""))
    assert not difference, "\n".join([f"seed {seed}, snapshot {name}", *difference])


box = sandbox("create").strip()
trees = {}
for number in range(rounds):
    name = f"round-{number}"
    trees[name] = tree("edit", f"{seed} {number}", "80" if number == 0 else "12")
    sandbox("snapshot", box, name)
    # Until the first rewind no directory has a redirect, and so the layers pile up until they are merged.
    if number >= rounds * 4 // 5 or number == 17:
        rewind(name if number == 17 else chance.choice(list(trees)))
for name in list(trees)[-3:] + chance.sample(list(trees), rounds // 4):
    rewind(name)
records = [json.loads(pathlib.Path(path).read_text()) for path in glob.glob("/var/lib/runcage/images/v1/records/*/*.json")]
assert max(len(record["layers"]) for record in records if record["name"] == f"round-{min(rounds - 1, 17)}") <= 16
