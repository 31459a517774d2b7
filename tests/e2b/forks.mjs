// `forks.mjs TEMPLATE COUNT INSTALL CHECK`, for tests/debian/forks.bats: prints what CHECK says in each fork.
import { Sandbox } from 'e2b'

const [template, count, install, check] = process.argv.slice(2)
const patient = { timeoutMs: 600_000, requestTimeoutMs: 600_000 }
const run = async (sandbox, command) => (await sandbox.commands.run(command, { user: 'root', ...patient })).stdout

const builder = await Sandbox.create(template, patient)
await run(builder, install)
const parent = await Sandbox.create((await builder.createSnapshot(patient)).snapshotId, patient)
const forks = []
while (forks.length < count) forks.push(...(await parent.fork({ count: Math.min(count - forks.length, 20), ...patient })))

for (const [index, fork] of forks.entries()) {
  if (fork instanceof Error) throw fork
  await run(fork, `echo fork-${index + 1} >>/etc/forks`)
}
for (const fork of forks) console.log((await run(fork, check)).trim().split(/\s+/).join(' '))
