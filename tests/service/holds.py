"""holds.py TEXT PID...: prints, for each process, whether the text is in the memory that it can write."""
import sys


def holds(pid, text):
    with open(f"/proc/{pid}/maps") as maps, open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        for span, mode, *_ in map(str.split, maps):
            start, end = (int(address, 16) for address in span.split("-"))
            if mode.startswith("rw") and memory.seek(start) and text in memory.read(end - start):
                return "yes"
    return "no"


print(*(holds(pid, sys.argv[1].encode()) for pid in sys.argv[2:]))
