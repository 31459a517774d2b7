#!/usr/bin/env bats
# Real programs do ordinary work under the default profile. They come from the host's /usr.

load helpers

setup() {
    setup_bundle
    bind_mount /usr /usr
    bind_mount /etc/alternatives /etc/alternatives
    config '.process.env = ["PATH=/usr/bin:/bin"] | .process.cwd = "/workspace"'
}

@test "Python runs numpy, threads, a process pool and a local server" {
    args python3 -c '
import http.server, multiprocessing, numpy, subprocess, tempfile, threading, urllib.request
server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), http.server.SimpleHTTPRequestHandler)
threading.Thread(target=server.serve_forever, daemon=True).start()
numpy.savetxt("data", numpy.linalg.solve(numpy.eye(200) * 2, numpy.ones(200)))
fetched = urllib.request.urlopen("http://127.0.0.1:%d/data" % server.server_port)
with multiprocessing.Pool(2) as pool, tempfile.TemporaryDirectory():
    print(numpy.loadtxt(fetched).sum(), pool.map(abs, [-1, -2]), subprocess.check_output(["echo", "hi"]))'
    run -0 --separate-stderr runcage run c
    assert_equal "$output" "100.0 [1, 2] b'hi\n'"
}

@test "Node runs files, workers, child processes and a local server" {
    args node -e '
const {Worker} = require("worker_threads"), fs = require("fs"), http = require("http");
fs.promises.writeFile("a", require("child_process").execSync("echo hi")).then(() => {
  const server = http.createServer((_, reply) => fs.createReadStream("a").pipe(reply)).listen(0, "127.0.0.1", () =>
    http.get({host: "127.0.0.1", port: server.address().port, agent: false}, got => got.on("data", text => {
      server.close();
      new Worker("console.log(6 * 7)", {eval: true}).on("exit", () => process.stdout.write(text));
    })));
});'
    assert_equal "$(runcage run c | xargs)" "42 hi"
}

@test "gcc compiles a program that then runs" {
    script 'echo "int main(void) { return 42; }" >a.c && gcc -O2 -pthread a.c && ./a.out'
    run -42 runcage run c
}

@test "git commits, clones and packs" {
    script 'git config --global user.name a && git config --global user.email a@example.com && git init -q one && cd one &&
        echo text >file && git add file && git commit -qm first && git gc -q && git clone -q . /tmp/two && git -C /tmp/two log --format=%s'
    run -0 --separate-stderr runcage run c
    assert_equal "$output" first
}
