#!/usr/bin/python3
"""Reads the docs' Markdown for guides.bats.

docs.py examples PAGE          prints each example's command and shown output, each ended by a NUL
docs.py matches SHOWN PRINTED  fails unless a command printed what the page shows
docs.py links PAGE...          fails if a relative link leads to no file, or to no heading in it
"""
import re
import sys
from pathlib import Path

# A command goes on past a line that ends in a backslash, and to the end of a here-document.
EXAMPLE = re.compile(r"^\$ (.*<<'EOF'\n(?s:.*?)\nEOF|(?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", re.M)


def examples(page):
    for block in re.findall(r"^```console\n(.*?)^```$", Path(page).read_text(), re.M | re.S):
        for command, shown in EXAMPLE.findall(block):
            print(command, shown.rstrip("\n"), sep="\0", end="\0")


def matches(shown, printed):
    pattern = ".*".join(map(re.escape, re.sub(" +", " ", shown).split("...")))
    if not re.fullmatch(pattern, re.sub(" +", " ", printed)):
        sys.exit(f"the page shows:\n{shown}\nbut the command printed:\n{printed}")


def prose(page):
    return re.sub(r"^```.*?^```$", "", page.read_text(), flags=re.M | re.S)


def anchors(page):
    """The names that GitHub gives to the page's headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(*pages):
    broken = []
    for page in map(Path, pages):
        for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose(page)):
            name, _, anchor = link.partition("#")
            target = page.parent / name if name else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page}: broken link: {link}")
    if broken:
        sys.exit("\n".join(broken))


{"examples": examples, "matches": matches, "links": links}[sys.argv[1]](*sys.argv[2:])
