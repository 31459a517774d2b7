// Commands and terminals, through the SDKs.
import { createHash, randomBytes } from 'node:crypto'
import { assert, eventually, sdkTest, startServer, stopServer, test } from './harness.mjs'

const sha256 = (bytes) => createHash('sha256').update(bytes).digest('hex')

/** Options that gather a command's or a terminal's output in `text`. */
function gathering() {
  const add = (data) => void (options.text += Buffer.from(data))
  const options = { text: '', onStdout: add, onData: add, shows: (text) => eventually(() => options.text.includes(text)) }
  return options
}

sdkTest('a command gives its output and its exit status', async (sdk) => {
  const { commands } = await sdk.shared()
  const { stdout, stderr, exitCode, error } = await commands.run('echo "grüße \\"x\\""; echo err >&2; cat')
  assert.deepEqual([stdout, stderr, exitCode, error], ['grüße "x"\n', 'err\n', 0, undefined])

  const failure = await commands.run('echo out; exit 3').catch((error) => error)
  assert.ok(failure instanceof sdk.CommandExitError)
  assert.deepEqual([failure.exitCode, failure.message, failure.stdout], [3, 'exit status 3', 'out\n'])
})

sdkTest('a command runs as `user` at home, or with the user, directory and variables that it names', async (sdk) => {
  const sandbox = await sdk.shared()
  const probe = 'echo $(id -un) $USER $LOGNAME $HOME $PWD $E2B_SANDBOX_ID $MY_PASSWORD'
  const run = async (options) => (await sandbox.commands.run(probe, options)).stdout.trim()
  const id = sandbox.sandboxId

  assert.equal(await run(), `user user user /home/user /home/user ${id}`)
  assert.equal(await run({ user: 'root', cwd: '/tmp', envs: { MY_PASSWORD: 'a=b' } }), `root root root /root /tmp ${id} a=b`)
  assert.equal(await run({ cwd: '~/..' }), `user user user /home/user /home ${id}`)
  await assert.rejects(run({ user: 'stranger' }), { name: 'AuthenticationError', message: /stranger/ })
  await assert.rejects(run({ cwd: '/missing' }), { name: 'InvalidArgumentError', message: /\/missing/ })
  await assert.rejects(run({ envs: { NAME: 'a\0b' } }), { name: 'InvalidArgumentError', message: /envs\.NAME.*NUL/ })
})

sdkTest('a background command is listed by its own pid, takes input, and can be killed', async (sdk) => {
  const { commands } = await sdk.shared()
  const output = gathering()
  const script = 'echo "pid $$"; exec cat'
  const handle = await commands.run(script, { background: true, stdin: true, cwd: '/tmp', envs: { A: 'b' }, ...output })

  await output.shows(`pid ${handle.pid}\n`)
  assert.deepEqual(
    (await commands.list()).find(({ pid }) => pid === handle.pid),
    { pid: handle.pid, cmd: '/bin/bash', args: ['-l', '-c', script], envs: { A: 'b' }, cwd: '/tmp' },
  )
  await commands.sendStdin(handle.pid, 'hello\n')
  await output.shows('hello\n')

  assert.equal(await handle.kill(), true)
  await assert.rejects(handle.wait(), { name: 'CommandExitError', exitCode: -1, message: 'signal: killed' })
  assert.ok((await commands.list()).every(({ pid }) => pid !== handle.pid))
  assert.equal(await commands.kill(handle.pid), false)
  await assert.rejects(commands.sendStdin(handle.pid, 'late'), { name: 'NotFoundError' })
  await assert.rejects(commands.connect(999_999), { name: 'NotFoundError' })
})

sdkTest('input larger than any buffer arrives whole and in order, and its end reaches the command', async (sdk) => {
  const { commands } = await sdk.shared()
  const pieces = [randomBytes(400_000).toString('hex'), 'end']
  const handle = await commands.run('sha256sum', { background: true, stdin: true })

  for (const piece of pieces) await commands.sendStdin(handle.pid, piece)
  await commands.closeStdin(handle.pid)
  assert.equal((await handle.wait()).stdout, `${sha256(pieces.join(''))}  -\n`)
})

test('streamed input reaches a command while the stream is open, and closing the stream leaves stdin open', async (sdk) => {
  const { commands } = await sdk.shared()
  const output = gathering()
  const large = randomBytes(300_000)
  const handle = await commands.run('read line; echo "got $line"; sha256sum', { background: true, stdin: true, ...output })
  const input = commands.streamInput(handle.pid)

  await input.send('first\n')
  await output.shows('got first\n')
  await input.send(large)
  await input.close()
  await commands.sendStdin(handle.pid, 'last')
  await commands.closeStdin(handle.pid)
  assert.equal((await handle.wait()).stdout, `got first\n${sha256(Buffer.concat([large, Buffer.from('last')]))}  -\n`)
  await assert.rejects(commands.streamInput(999_999).close(), { name: 'NotFoundError' })
})

test('input for a command that has no stdin is an error', async (sdk) => {
  const { commands } = await sdk.shared()
  const handle = await commands.run('sleep 600', { background: true })

  await assert.rejects(commands.sendStdin(handle.pid, 'lost'), /input/)
  await handle.kill()
})

sdkTest('hanging up kills nothing, and several clients can connect to one command', async (sdk) => {
  const { commands } = await sdk.shared()
  const first = await commands.run('read line; echo "got $line"; exit 4', { background: true, stdin: true })
  await first.disconnect()

  const handles = [await commands.connect(first.pid), await commands.connect(first.pid)]
  await commands.sendStdin(first.pid, 'this\n')
  for (const handle of handles) await assert.rejects(handle.wait(), { exitCode: 4, stdout: 'got this\n' })
  await assert.rejects((await commands.connect(first.pid)).wait(), { exitCode: 4 })
})

sdkTest('a process that a command leaves behind lives on', async (sdk) => {
  const { commands } = await sdk.shared()
  const { stdout: pid } = await commands.run('sleep 600 >/dev/null 2>&1 & echo -n $!')

  assert.match((await commands.run(`grep State /proc/${pid}/status && kill ${pid}`)).stdout, /State:\s+[RSD]/)
})

sdkTest('a command that passes its timeout throws TimeoutError, and is killed', async (sdk) => {
  const sandbox = await sdk.shared()
  await assert.rejects(sandbox.commands.run('sleep 601', { timeoutMs: 200 }), { name: 'TimeoutError' })
  await eventually(async () => !(await sandbox.commands.list()).some(({ args }) => args.includes('sleep 601')))
})

sdkTest('a terminal has its size, follows a resize, takes keys, and can be reconnected to', async (sdk) => {
  const { pty } = await sdk.shared()
  const before = gathering()
  const after = gathering()
  const first = await pty.create({ cols: 100, rows: 30, ...before })
  const type = (keys) => pty.sendInput(first.pid, Buffer.from(keys))

  await type('echo "<$(stty size) $TERM>"\n')
  await before.shows('<30 100 xterm-256color>')
  await first.disconnect()

  const second = await pty.connect(first.pid, after)
  await pty.resize(first.pid, { cols: 50, rows: 20 })
  await type(`exec sh -c 'trap "exit 7" INT; echo "<$(stty size)>"; while :; do sleep 0.1; done'\n`)
  await after.shows('<20 50>')
  await type('\x03')
  await assert.rejects(second.wait(), { exitCode: 7 })
})

test('a terminal takes streamed keys, and can be killed', async (sdk) => {
  const { pty } = await sdk.shared()
  const output = gathering()
  const handle = await pty.create({ cols: 80, rows: 24, ...output })
  const keys = pty.streamInput(handle.pid)

  await keys.send('echo $((6 * 7))x\n')
  await output.shows('42x')
  await keys.close()
  assert.equal(await pty.kill(handle.pid), true)
  await assert.rejects(handle.wait(), { exitCode: -1 })
})

sdkTest('a command outlives a killed server, and its client gets what it wrote meanwhile', async (sdk) => {
  const sandbox = await sdk.shared()
  const handle = await sandbox.commands.run('read line; echo "got $line"; read line; echo "got $line"', {
    background: true,
    stdin: true,
  })

  await stopServer('KILL')
  await assert.rejects(handle.wait())
  await startServer()

  // The SDK's pool may still hold connections to the old server.
  await eventually(() => sandbox.commands.list().catch(() => false))
  await sandbox.commands.sendStdin(handle.pid, 'one\n')
  const again = await sandbox.commands.connect(handle.pid)
  await sandbox.commands.sendStdin(handle.pid, 'two\n')
  assert.equal((await again.wait()).stdout, 'got one\ngot two\n')
})
