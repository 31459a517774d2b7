// The server can be stopped, killed and reloaded, and loses no sandbox.
import { AUDIT, assert, control, eventually, host, newKey, startServer, stopServer, test } from './harness.mjs'

/** The SDK's pool may still hold connections to the server that has gone, and a request on one of those fails. */
const reconnect = (sandbox) => eventually(() => sandbox.isRunning().catch(() => false))

for (const signal of ['TERM', 'KILL'])
  test(`after SIG${signal} and a new start, the old token takes a command up again`, async (sdk) => {
    const sandbox = await sdk.shared()
    const command = await sandbox.commands.run('head -n 1', { background: true, stdin: true, timeoutMs: 0 })
    const broken = assert.rejects(command.wait())
    await stopServer(signal)
    await startServer()
    await broken

    await reconnect(sandbox)
    const again = await sandbox.commands.connect(command.pid)
    await sandbox.commands.sendStdin(command.pid, 'kept\n')
    assert.equal((await again.wait()).stdout, 'kept\n')
  })

test('a sandbox ends at its timeout while the server is down', async (sdk) => {
  const { json } = await control('POST', '/v2/sandboxes', { body: { templateID: 'base' } })
  await control('POST', `/sandboxes/${json.sandboxID}/timeout`, { body: { timeout: 1 } })
  await stopServer()
  try {
    const filter = 'select(.event == "end" and .container == $id) | .ending'
    assert.equal(await eventually(() => host('jq -r --arg id "$1" "$2" "$3"', json.sandboxID, filter, AUDIT)), 'timeout')
  } finally {
    await startServer()
  }
  await reconnect(await sdk.shared())
})

test('a key of a new profile works after SIGHUP', async (sdk) => {
  await host(`policy=$(jq '.profiles.later = {extends: "agent", limits: {cpus: 1}}' /etc/runcage/policy.json); echo "$policy" >/etc/runcage/policy.json`)
  const key = await newKey('later', 'later')
  const create = () => control('POST', '/v2/sandboxes', { key, body: { templateID: 'default' } })
  const early = await create()
  assert.ok(early.status === 500 && early.json.message.includes('reload'), early.text)

  await host('kill -HUP $(tests/e2b/server.sh pid)')
  const sandboxId = await eventually(async () => (await create()).json.sandboxID)
  const info = await sdk.Sandbox.getInfo(sandboxId, { apiKey: key })
  assert.deepEqual([info.cpuCount, info.templateId], [1, 'default'])
  await sdk.Sandbox.kill(sandboxId, { apiKey: key })
})
