// What tests/bench/e2b.sh measures. The sides of the ratio take turns, so that a busy moment slows them alike.
import { fork } from 'node:child_process'
import { randomBytes } from 'node:crypto'
import { once } from 'node:events'
import { Sandbox } from 'e2b'
import { BACKEND, host, setUpServer } from './server.mjs'

const ROUNDS = Number(process.env.ROUNDS)
const CALLS = 50

// Node is slow to start a process, which would raise the floor. So Python starts the bare shells, and times them.
// They get the locale that a command has.
const TIME_SHELLS = `/usr/bin/python3 -ISc '
import os, time
for _ in range(${CALLS}):
    start = time.perf_counter()
    os.waitpid(os.posix_spawn("/bin/bash", ["bash", "-l", "-c", "true"], {"PATH": "/usr/bin:/bin", "HOME": "/nonexistent", "LANG": "C.UTF-8"}), 0)
    print(1000 * (time.perf_counter() - start))'`

const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1]
const numbers = (text) => text.trim().split('\n').map(Number)
const show = (name, value) => console.log(`  ${name.padEnd(56)}${value}`)
const showMedian = (name, times) => show(name, `${median(times).toFixed(2)} ms`)

async function time(count, work) {
  const times = []
  while (times.length < count) {
    const start = performance.now()
    await work()
    times.push(performance.now() - start)
  }
  return times
}

async function measureCommand(sandbox) {
  const stub = fork('stub.mjs')
  const [port] = await once(stub, 'message')
  const stubbed = await Sandbox.connect(sandbox.sandboxId, { sandboxUrl: `http://127.0.0.1:${port}` })
  const sides = {
    "commands.run('true')": () => time(CALLS, () => sandbox.commands.run('true')),
    'the same call to a stub that runs nothing': () => time(CALLS, () => stubbed.commands.run('true')),
    'a bare login shell on the host': async () => numbers(await host(TIME_SHELLS)),
    "a bare login shell with the sandbox's /etc": async () => numbers((await sandbox.commands.run(TIME_SHELLS)).stdout),
  }
  const times = Object.fromEntries(Object.keys(sides).map((name) => [name, []]))

  // The first two rounds only warm up Node's compiler.
  for (let round = -2; round < ROUNDS; round++)
    for (const [name, side] of Object.entries(sides)) {
      const taken = await side()
      if (round >= 0) times[name].push(...taken)
    }
  stub.disconnect()

  const [real, call, ...shells] = Object.values(times).map(median)
  for (const [name, taken] of Object.entries(times)) showMedian(name, taken)
  show('ratio to the stub plus the faster shell (target: 1.5)', (real / (call + Math.min(...shells))).toFixed(2))
}

async function measureFiles(sandbox, name, size, count) {
  const content = new Blob([randomBytes(size)])
  showMedian(`files.write, ${name}`, await time(count, () => sandbox.files.write('data', content)))
  showMedian(`files.read, ${name}`, await time(count, () => sandbox.files.read('data', { format: 'bytes' })))
}

await setUpServer()
console.log(`E2B's SDK on the ${BACKEND} back end, medians:`)
const sandbox = await Sandbox.create({ timeoutMs: 3_600_000 })
await measureCommand(sandbox)
await measureFiles(sandbox, '1 KiB', 1 << 10, 10 * ROUNDS)
await measureFiles(sandbox, '64 MiB', 64 << 20, ROUNDS)

const created = []
showMedian('Sandbox.create', await time(2 * ROUNDS, async () => created.push(await Sandbox.create())))
showMedian('kill', await time(created.length, () => created.pop().kill()))
await sandbox.kill()
