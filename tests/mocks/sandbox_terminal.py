"""Plays a person at a terminal who uses `runcage sandbox exec` and `attach` in the sandbox that is named."""
import fcntl, os, pty, select, signal, struct, subprocess, sys, termios

SANDBOX = sys.argv[1]


class Terminal:
    def __init__(self, *words):
        self.master, self.peer = pty.openpty()
        self.resize(20, 70)
        self.settings, self.seen = termios.tcgetattr(self.peer), b""
        self.process = subprocess.Popen(
            ["runcage", "sandbox", *words], stdin=self.peer, stdout=self.peer, stderr=self.peer,
            env={**os.environ, "TERM": "vt100"}, start_new_session=True, preexec_fn=self.take_terminal)

    @staticmethod
    def take_terminal():
        # A script's background jobs, as the tests are, start with SIGINT ignored.
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        fcntl.ioctl(0, termios.TIOCSCTTY, 0)

    def resize(self, rows, columns):
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def expect(self, text):
        while text not in self.seen:
            assert select.select([self.master], [], [], 90)[0], (text, self.seen)
            self.seen += os.read(self.master, 4096)

    def type(self, keys):
        os.write(self.master, keys)

    def ends_with(self, status):
        assert self.process.wait(90) == status, (self.process.returncode, self.seen)
        assert termios.tcgetattr(self.peer) == self.settings


terminal = Terminal("exec", "-it", SANDBOX, "--", "sh", "-c", """
    echo "$TERM $(stty size)"; read line; echo "got $line"
    until [ "$(stty size)" = "31 97" ]; do sleep 0.02; done; exit 4""")
terminal.expect(b"vt100 20 70")
terminal.type(b"word\r")
terminal.expect(b"got word")
terminal.resize(31, 97)
terminal.ends_with(4)

# bash waits for its child before it heeds a SIGINT, so this ends only if the whole process group gets the signal.
# exec then dies of it too, which stops a loop around it.
for flags in ["-it"], []:
    terminal = Terminal("exec", *flags, SANDBOX, "--", "bash", "-c", "sh -c 'echo ready; exec sleep 300'; echo survived")
    terminal.expect(b"ready")
    terminal.type(b"\x03")
    terminal.ends_with(-signal.SIGINT)

pid = subprocess.check_output(["runcage", "sandbox", "exec", "--detach", "-it", SANDBOX, "--", "sh", "-c",
                               'echo ready; read line; echo "got $line"; read line; exit 5'], text=True).strip()
terminal = Terminal("attach", "-i", SANDBOX, pid)
terminal.expect(b"ready")
terminal.type(b"one\r")
terminal.expect(b"got one")
terminal.type(b"\x1d")
terminal.ends_with(0)
terminal = Terminal("attach", "-i", SANDBOX, pid)
terminal.type(b"two\r")
terminal.ends_with(5)
