// A command's error says why: a cap, a denied host, dropped output, or the sandbox's own end.
import { AUDIT, BACKEND, assert, envd, eventually, host, keys, sdkTest, test, unary } from './harness.mjs'

test('a command that passes the output cap ends alone, and names the cap', async (sdk) => {
  const { commands } = await sdk.shared('tight')

  assert.equal((await commands.run('head -c 200000 /dev/zero')).stdout.length, 200_000)
  await assert.rejects(commands.run('yes'), { name: 'CommandExitError', message: /256KiB.*limits\.output/ })
  await assert.rejects(commands.run(`head -c ${(256 << 10) + 1} /dev/zero`), { message: /limits\.output/ })
  assert.equal((await commands.run('echo alive')).stdout, 'alive\n')
})

test('a command that passes the memory cap ends alone, and names the cap', async (sdk) => {
  const { commands } = await sdk.shared('tight')

  // Under gVisor the cap is watched, and a hog that passes all of the margin before it is killed ends the sandbox.
  const pause = BACKEND === 'gvisor' ? 'time.sleep(0.03 * (count > 90))' : 'pass'
  const allocate = (mib) => commands.run(`exec python3 -ISc 'import time
held = []
for count in range(${mib}): held.append(b"x" * 2**20); ${pause}'`)

  await commands.run('echo kept >memory-probe')
  await allocate(16)
  await assert.rejects(allocate(400), { name: 'CommandExitError', message: /limits\.memory/ })
  assert.equal((await commands.run('cat memory-probe')).stdout, 'kept\n')
})

test('a command that passes the disk cap names the cap, and deleting makes room again', async (sdk) => {
  const { commands } = await sdk.create({ apiKey: keys.tight })
  const fill = 'for n in 1 2 3 4 5 6; do head -c 4M /dev/zero >fill$n || exit; done; while echo more >>fill1; do sleep 0.05; done; exit 1'

  await assert.rejects(commands.run(fill), { name: 'CommandExitError', message: /limits\.scratch/ })
  await commands.run('rm fill*')
  await eventually(() => commands.run('head -c 1M /dev/zero >small').catch(() => false))
})

test('a failed command names the hosts that were denied while it ran', async (sdk) => {
  const { commands } = await sdk.shared('granted')

  await assert.rejects(commands.run('echo >/dev/tcp/forbidden.test/443'), { message: /denied forbidden\.test/ })
  await assert.rejects(commands.run('false'), { message: 'exit status 1' })
})

test('a granted secret reaches a command, but neither its output nor the log', async (sdk) => {
  const { commands } = await sdk.shared('granted')
  const { stdout, stderr } = await commands.run('echo ${#TOKEN} $TOKEN; echo $TOKEN >&2 # text-of-the-command')

  assert.deepEqual([stdout, stderr], ['22 [secret TOKEN]\n', '[secret TOKEN]\n'])
  assert.doesNotMatch(await host('cat "$1"', AUDIT), /made-up-granted-secret|text-of-the-command/)
})

test('a client that connects late is told how much output was dropped', async (sdk) => {
  const sandbox = await sdk.shared()
  const { commands } = sandbox
  const handle = await commands.run('read; head -c 3000000 /dev/zero', { background: true, stdin: true })

  await handle.disconnect()
  await commands.sendStdin(handle.pid, '\n')
  await eventually(async () => !(await commands.list()).some(({ pid }) => pid === handle.pid))

  const { stdout, error } = await (await commands.connect(handle.pid)).wait()
  assert.match(error, /^exit status 0: \d+ bytes of output were dropped/)
  assert.ok(stdout.length + Number(error.match(/(\d+) bytes/)[1]) <= 3_000_000)
})

sdkTest('a sandbox that ends under a command fails it and all later calls, with the reason', async (sdk) => {
  const [end, reason] = sdk.isNewest
    ? [(sandbox) => sandbox.setTimeout(1000), /was not found: .*its timeout of 1s ran out/]
    : [(sandbox) => sandbox.kill(), /was not found: .*it was destroyed/]
  const sandbox = await sdk.create()
  const handle = await sandbox.commands.run('sleep 600', { background: true })

  assert.equal(await sandbox.isRunning(), true)
  await end(sandbox)
  const failure = await handle.wait().catch((error) => error)
  assert.ok(failure instanceof sdk.TimeoutError, failure)
  assert.match(failure.message, reason)
  assert.equal(await sandbox.isRunning(), false)
  await assert.rejects(sandbox.commands.run('true'), sdk.isNewest ? sdk.SandboxNotRunningError : sdk.SandboxNotFoundError)

  // The service reads the reason from the receipt, which is written last.
  await eventually(async () => reason.test((await envd(sandbox, 'GET', '/health')).text))
  for (const reply of [await envd(sandbox, 'GET', '/health'), await unary(sandbox, 'process.Process/List', {})]) {
    assert.deepEqual([reply.status, reply.json.code], [502, 502])
    assert.match(reply.json.message, reason)
  }
})
