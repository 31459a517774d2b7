"""long_log.py LOG RUNS [FILE_BYTES]: makes a long audit log out of the `start` and `end` records of the one run in LOG.

Run N is in the container whose ID is the SHA-256 of N, and takes place N seconds into 2020, but for a clock that is set back
by an hour halfway. Every 1,000th is by the principal "rare" and ends with "memory". Run 7 ends last of all, and run 8 never.
The caller removes the log's head.
"""
import hashlib, json, os, sys, time

log, runs = sys.argv[1], int(sys.argv[2])
file_bytes = int(sys.argv[3]) if len(sys.argv) > 3 else 64 << 20
start, end = map(json.loads, open(log))
out, seq, previous = open(log, "wb"), 0, "0" * 64


def write(template, run):
    global out, seq, previous
    if out.tell() >= file_bytes:
        out.close()
        os.rename(log, f"{log}.{seq:012}")
        out = open(os.open(log, os.O_WRONLY | os.O_CREAT, 0o600), "wb")
    seq += 1
    moment = time.gmtime(1577836800 + run - (3600 if run > runs // 2 else 0))
    record = template | {"seq": seq, "prev": previous, "time": time.strftime("%Y-%m-%dT%H:%M:%S.000000000Z", moment),
                         "execution": hashlib.md5(b"%d" % run).hexdigest(), "container": hashlib.sha256(b"%d" % run).hexdigest()}
    if run % 1000 == 0:
        record |= {"principal": "rare"} | ({"ending": "memory"} if template is end else {})
    line = json.dumps(record, separators=(",", ":")).encode()
    previous = hashlib.sha256(line).hexdigest()
    out.write(line + b"\n")


for run in range(1, runs + 1):
    write(start, run)
    if run not in (7, 8):
        write(end, run)
write(end, 7)
out.close()
