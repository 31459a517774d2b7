// Snapshots, forks, and sandboxes that are paused without their memory.
import { assert, control, host, keys, newKey, sdkTest, test } from './harness.mjs'

const output = async (sandbox, command) => (await sandbox.commands.run(command)).stdout
const namesIn = (reply) => reply.json.map((snapshot) => snapshot.snapshotID)

sdkTest('a snapshot outlives its sandbox, starts new ones, and belongs to its tenant', async (sdk) => {
  const sandbox = await sdk.create()
  await sandbox.files.write('kept', 'by the parent')
  const { snapshotId } = await sandbox.createSnapshot()
  await sandbox.kill()

  const listed = await sdk.Sandbox.listSnapshots({ sandboxId: sandbox.sandboxId }).nextItems()
  assert.deepEqual(listed.map((snapshot) => snapshot.snapshotId), [snapshotId])
  assert.equal(await (await sdk.create({ template: snapshotId })).files.read('kept'), 'by the parent')

  const other = { apiKey: keys.other }
  assert.deepEqual(await sdk.Sandbox.listSnapshots(other).nextItems(), [])
  await assert.rejects(sdk.create({ template: snapshotId, ...other }), /not found/)
  assert.equal(await sdk.Sandbox.deleteSnapshot(snapshotId, other), false)
  assert.deepEqual([await sdk.Sandbox.deleteSnapshot(snapshotId), await sdk.Sandbox.deleteSnapshot(snapshotId)], [true, false])
})

test('snapshots are named, replaced and paged, and a request for memory is refused', async (sdk) => {
  const { sandboxId } = await sdk.create()
  const post = (route, body) => control('POST', `/sandboxes/${sandboxId}/${route}`, { body })
  for (const name of ['one', 'two', 'one:default']) assert.equal((await post('snapshots', { name, memory: false })).status, 201)

  const first = await control('GET', `/snapshots?sandboxID=${sandboxId}&limit=1`)
  const second = await control('GET', `/snapshots?sandboxID=${sandboxId}&nextToken=${first.headers['x-next-token']}`)
  assert.deepEqual([...namesIn(first), ...namesIn(second)].sort(), ['one', 'two'])
  assert.deepEqual(namesIn(await control('GET', '/snapshots?name=two')), ['two'])
  for (const [route, body, word] of [
    ['snapshots', { memory: true }, 'memory'],
    ['fork', { memory: true }, 'memory'],
    ['fork', { count: 21 }, 'count'],
    ['snapshots', { name: `paused/${sandboxId}` }, 'paused'],
  ]) {
    const reply = await post(route, body)
    assert.ok(reply.status === 400 && reply.json.message.includes(word), reply.text)
  }
  for (const name of ['one', 'two']) assert.equal(await sdk.Sandbox.deleteSnapshot(name), true)
})

test("the operator's snapshots are not a tenant's templates", async (sdk) => {
  await host('id=$(runcage sandbox create); runcage sandbox snapshot "$id" operators; runcage sandbox destroy "$id"')
  await assert.rejects(sdk.create({ template: 'operators' }), /not found/)
  await host('runcage once --image operators -- true; runcage image remove operators')
})

test("a fork has its parent's files, variables and metadata, and counts towards limits.sandboxes", async (sdk) => {
  const apiKey = await newKey('forker', 'few')
  const parent = await sdk.create({ apiKey, envs: { COLOR: 'green' }, metadata: { job: 'search' } })
  await parent.files.write('kept', 'old ')
  await assert.rejects(sdk.Sandbox.fork(parent.sandboxId, { apiKey: keys.other }), sdk.SandboxNotFoundError)

  const [fork, surplus] = await parent.fork({ count: 2 })
  assert.match(surplus.message, /limits\.sandboxes/)
  await parent.files.write('kept', 'new ')
  assert.equal(await output(fork, 'cat ~/kept; echo $COLOR'), 'old green\n')
  assert.deepEqual((await fork.getInfo()).metadata, { job: 'search' })
  assert.deepEqual(await sdk.Sandbox.listSnapshots({ apiKey }).nextItems(), [])
  await fork.kill()
})

test('a snapshot past limits.storage is refused, and the sandbox goes on', async (sdk) => {
  const sandbox = await sdk.create({ apiKey: await newKey('hoarder', 'small-store') })
  await sandbox.commands.run('head -c 2M /dev/zero >big')
  await assert.rejects(sandbox.createSnapshot(), /limits\.storage/)
  await assert.rejects(sandbox.pause({ keepMemory: false }), /limits\.storage/)
  await sandbox.commands.run('rm big')
  assert.ok((await sandbox.createSnapshot()).snapshotId)
})

test('a sandbox that is paused without its memory starts again with its files, ID and tokens', async (sdk) => {
  const sandbox = await sdk.create({ envs: { COLOR: 'green' }, metadata: { job: 'parked' } })
  const listed = () => sdk.Sandbox.list({ query: { metadata: { job: 'parked' }, state: ['paused'] } }).nextItems()
  await sandbox.files.write('kept', 'file ')
  await sandbox.commands.run('sleep 1000', { background: true, timeoutMs: 0 }).then((command) => command.disconnect())
  assert.deepEqual([await sandbox.pause({ keepMemory: false }), await sandbox.pause()], [true, false])
  assert.deepEqual([(await sandbox.getInfo()).state, await sandbox.isRunning(), (await listed()).length], ['paused', false, 1])
  await assert.rejects(sdk.Sandbox.connect(sandbox.sandboxId, { apiKey: keys.other }), sdk.SandboxNotFoundError)

  await Promise.all([sandbox.connect(), sandbox.connect()])
  assert.equal(await output(sandbox, 'cat ~/kept; echo $COLOR'), 'file green\n')
  assert.deepEqual([await sandbox.commands.list(), await listed()], [[], []])

  await sandbox.pause({ keepMemory: false })
  assert.deepEqual([await sandbox.kill(), await sandbox.kill(), await listed()], [true, false, []])
})
