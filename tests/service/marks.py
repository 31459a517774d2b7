"""marks.py [leave]: prints the kinds of marker that it finds, having first left one of each if asked."""
import ctypes
import glob
import os
import socket
import subprocess
import sys

FOLDERS = ["/tmp", "/workspace", "/root", "/output", "/dev/shm", "/dev"]
IPC_KEY, IPC_CREATE = 0x5EED, 0o1600
ADDRESSES = {"port": (socket.AF_INET, ("127.0.0.1", 4242)), "abstract": (socket.AF_UNIX, "\0marker")}
libc = ctypes.CDLL(None)

if sys.argv[1:]:
    for folder in FOLDERS:
        open(f"{folder}/marker", "w").close()
    libc.semget(IPC_KEY, 1, IPC_CREATE)
    listeners = [socket.create_server(address, family=family) for family, address in ADDRESSES.values()]
    subprocess.Popen(["sleep", "42"], start_new_session=True, pass_fds=[each.fileno() for each in listeners])

found = [folder for folder in FOLDERS + ["/input"] if os.path.exists(f"{folder}/marker")]
found += ["ipc"] * (libc.semget(IPC_KEY, 0, 0) >= 0)
found += ["process"] * any("(sleep)" in open(name).read() for name in glob.glob("/proc/[0-9]*/stat"))
found += [kind for kind, (family, address) in ADDRESSES.items() if socket.socket(family).connect_ex(address) == 0]
print(*found)
