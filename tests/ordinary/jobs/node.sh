#!/bin/sh
# Node with a server, a worker, a child, a signal, zones, and 60 MB that stay live.
set -eu

cat >main.js <<'END'
const {spawnSync} = require("child_process"), {once} = require("events"), {Worker} = require("worker_threads");
const http = require("http"), os = require("os");

(async () => {
  const server = http.createServer((_, reply) => reply.end("served")).listen(80, "127.0.0.1");
  await once(server, "listening");
  const [reply] = await once(http.get({host: "localhost", family: 4, agent: false}), "response");
  console.log(String(await once(reply, "data")));
  server.close();
  console.log(await once(new Worker("require('worker_threads').parentPort.postMessage(42)", {eval: true}), "message"));
  console.log(spawnSync("sh", ["-c", "kill -ABRT $$"]).signal, os.userInfo().username, os.tmpdir());
  console.log(Intl.DateTimeFormat().resolvedOptions().timeZone, new Date(0).toLocaleString("de", {timeZone: "Asia/Tokyo"}));

  const live = [];
  for (let i = 0; i < 12000; i++) live[i % 750] = new Array(10000).fill(i + 0.5);
  console.log(live.length);
  process.kill(process.pid, "SIGTERM");
  setTimeout(() => console.log("survived"), 5000);
})();
END
node main.js 2>&1 || echo "status $?"
