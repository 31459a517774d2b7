"""`rewinds.py SEED ROUNDS`: edits a sandbox, snapshots it and rewinds it at random, and compares its trees."""
import difflib
import json
import os
import pathlib
import random
import subprocess
import sys

seed, rounds = sys.argv[1], int(sys.argv[2])
chance = random.Random(seed)
program = pathlib.Path(__file__).with_name("tree.py").read_text()
editor = (pathlib.Path(__file__).parent.parent / "edits.py").read_text()


def sandbox(*words):
    done = subprocess.run(["runcage", "sandbox", *words], stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert done.returncode == 0, f"seed {seed}: {words[0]}: {done.stderr}"
    return done.stdout


def tree(*words):
    return sandbox("exec", box, "--", "/usr/bin/python3", "-IS", "-c", program, *words, os.getenv("BACKEND", "")).splitlines()


def move_things(number):
    for top in ("/workspace", "/usr/local/src"):
        sandbox("exec", "--cwd", top, box, "--", "/usr/bin/python3", "-IS", "-c", editor, "edit", str(int(seed) * 1000 + number), "10")


def layers(name):
    records = (json.loads(path.read_text()) for path in pathlib.Path("/var/lib/runcage/images/v1/records").glob("*/*.json"))
    return next(len(record["layers"]) for record in records if record["name"] == name)


def rewind(name):
    sandbox("rewind", box, name)
    difference = list(difflib.unified_diff(trees[name], tree("show"), lineterm=""))
    assert not difference, "\n".join([f"seed {seed}, snapshot {name}", *difference])


box = sandbox("create").strip()
trees = {}

# While nothing moves, each snapshot adds a layer, until they are merged.
for number in range(17):
    trees[f"still-{number}"] = tree("edit", f"{seed} still {number}", "80" if number == 0 else "12")
    sandbox("snapshot", box, f"still-{number}")
assert layers("still-15") == 16 and layers("still-16") <= 10
rewind("still-15")
rewind("still-16")

for number in range(rounds):
    move_things(number)
    trees[f"moved-{number}"] = tree("edit", f"{seed} {number}", "6")
    sandbox("snapshot", box, f"moved-{number}")
    if number % 2:
        rewind(f"moved-{number}")
    if number % 4 == 3:
        rewind(chance.choice(list(trees)))
