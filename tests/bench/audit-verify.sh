#!/usr/bin/env bash
# `audit verify` on a million records, beside sha256sum on the same file, and its memory beside that for
# a thousand. The records are one real execution's, renumbered and chained anew.
set -euo pipefail

here=$(dirname "$(realpath "$0")")
"$here/../guard.sh" 2>/dev/null || exec "$here/../host.sh" "$here/audit-verify.sh"
# shellcheck source=tests/rootfs.bash
source "$here/../rootfs.bash"

cd /var/tmp
make_rootfs rootfs
cp "$PROJECT/tests/fixtures/config.json" .
"$BUILD/runcage" run c
rm -r /var/lib/runcage/heads

/usr/bin/python3 - "$BUILD/runcage" <<'END'
import hashlib, os, subprocess, sys, time

LOG = "/var/log/runcage/audit.jsonl"
bodies = [line[line.index(b',"time"'):] for line in open(LOG, "rb").read().splitlines()]

def write(count):
    previous = b"0" * 64
    with open(LOG, "wb") as log:
        for seq in range(1, count + 1):
            line = b'{"v":1,"seq":%d,"prev":"%s"%s' % (seq, previous, bodies[(seq - 1) % 2])
            previous = hashlib.sha256(line).hexdigest().encode()
            log.write(line + b"\n")

def measure(*command):
    start = time.monotonic()
    said = subprocess.run(["/usr/bin/time", "-f%M", *command], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, check=True)
    return os.path.getsize(LOG) / 1e6 / (time.monotonic() - start), int(said.stderr)

def against(target, met):
    return f"(target {target}: {'met' if met else 'MISSED'})"

write(1000)
_, small = measure(sys.argv[1], "audit", "verify")
write(1000000)
(speed, large), (reference, _) = measure(sys.argv[1], "audit", "verify"), measure("sha256sum", LOG)
print(f"\naudit verify, a million records ({os.path.getsize(LOG) / 1e6:.0f} MB): {speed:.0f} MB/s, {speed / reference:.2f} times sha256sum",
      against("100 MB/s or more", speed >= 100))
print(f"peak memory {large} KiB, and {small} KiB for a thousand", against("constant, to within 1 MiB", large <= small + 1024))
END
