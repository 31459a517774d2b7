// Watches of a directory, as a stream and as the watchers that Python's synchronous SDK polls.
import { randomUUID } from 'node:crypto'
import { readFileSync } from 'node:fs'
import { BACKEND, assert, eventually, sdkTest, startServer, stopServer, test, unary } from './harness.mjs'

const call = (sandbox, name, message) => unary(sandbox, `filesystem.Filesystem/${name}`, message)

async function directoryIn(sandbox) {
  const top = `/home/user/${randomUUID()}`
  await sandbox.files.makeDir(`${top}/old`)
  return top
}

/** `after(script, last)` runs the script in the directory, and resolves to the events since the call before, once `last` is among them. */
async function watch(sandbox, options) {
  const top = await directoryIn(sandbox)
  const events = []
  const handle = await sandbox.files.watchDir(top, (event) => events.push(event), options)
  const texts = () => events.map(({ type, name }) => `${type} ${name}`)

  async function after(script, last) {
    events.length = 0
    await sandbox.commands.run(script, { cwd: top })
    await eventually(() => texts().includes(last))
    return [...new Set(texts())]
  }
  return { top, events, handle, after }
}

sdkTest('a watch tells each kind of change in its directory, and none below it', async (sdk) => {
  const sandbox = await sdk.shared()
  const { top, handle, after } = await watch(sandbox)

  assert.deepEqual(await after('echo >old/unseen; echo >a; chmod 600 a; mv a b; rm b', 'remove b'), [
    'create a', 'write a', 'chmod a', 'rename a', 'create b', 'remove b',
  ])
  await handle.stop()
  await assert.rejects(sandbox.files.watchDir(`${top}/none`, () => {}), sdk.NotFoundError)
  await assert.rejects(sandbox.files.watchDir(`${top}/old/unseen`, () => {}), sdk.InvalidArgumentError)
})

test('a recursive watch follows directories that are new or moved, and gives entries', async (sdk) => {
  const sandbox = await sdk.shared()
  const { top, events, handle, after } = await watch(sandbox, { recursive: true, includeEntry: true, allowNetworkMounts: true })

  await after('printf 123 >old/file', 'write old/file')
  const { entry } = await eventually(() => events.find(({ type, entry }) => type === 'write' && entry.size === 3))
  assert.deepEqual([entry.path, entry.owner], [`${top}/old/file`, 'user'])

  await after('mkdir -p new/er && touch new/er/file', 'create new/er/file')
  await after('mv new moved', 'create moved/er/file')
  await after('rm moved/er/file', 'remove moved/er/file')
  assert.equal(events.find(({ type }) => type === 'remove').entry, undefined)
  assert.deepEqual(await after(`mv moved ${top}.out; mkdir ${top}.out/er/unseen last`, 'create last'), ['rename moved', 'create last'])
  await handle.stop()
})

test('a watcher gives each event once, also across a restart of the service', async (sdk) => {
  const sandbox = await sdk.shared()
  const top = await directoryIn(sandbox)
  const watcher = (await call(sandbox, 'CreateWatcher', { path: top, recursive: true })).json
  const poll = () => call(sandbox, 'GetWatcherEvents', watcher)

  assert.deepEqual((await poll()).json, { events: [] })
  await sandbox.commands.run('mkdir old/new', { cwd: top })
  await stopServer()
  await startServer()
  assert.deepEqual(await eventually(async () => (await poll()).json.events[0]), { name: 'old/new', type: 'EVENT_TYPE_CREATE' })
  assert.deepEqual((await poll()).json, { events: [] })

  assert.deepEqual((await call(sandbox, 'RemoveWatcher', watcher)).json, {})
  assert.equal((await poll()).json.code, 'not_found')
  assert.equal((await call(sandbox, 'RemoveWatcher', { watcherId: 'watcher-none' })).json.code, 'not_found')
})

test('a watcher that has lost events says so', async (sdk) => {
  const sandbox = await sdk.shared()
  const top = await directoryIn(sandbox)
  const deep = `${top}/${`${'d'.repeat(250)}/`.repeat(14)}`

  // Each event names a path of over 3 KiB twice, so a few hundred are more than the warden keeps.
  await sandbox.files.makeDir(deep)
  const watcher = (await call(sandbox, 'CreateWatcher', { path: top, recursive: true, includeEntry: true })).json
  const error = await eventually(async () => {
    await sandbox.commands.run('seq 400 | xargs touch', { cwd: deep })
    const { status, json } = await call(sandbox, 'GetWatcherEvents', watcher)
    return status !== 200 && json
  })
  assert.equal(error.code, 'resource_exhausted')
  await call(sandbox, 'RemoveWatcher', watcher)
})

test('a watch ends with an error once the kernel has dropped events', async (sdk) => {
  const sandbox = await sdk.create()
  const top = await directoryIn(sandbox)
  const room = Number(readFileSync('/proc/sys/fs/inotify/max_queued_events', 'utf8'))
  const { promise: exit, resolve: onExit } = Promise.withResolvers()

  // The watch is the newest of runcage's processes in the sandbox. While it is stopped, it takes no events.
  await sandbox.files.watchDir(top, () => {}, { onExit, timeoutMs: 0 })
  await sandbox.commands.run(
    `watch=$(pgrep -n runcage); kill -STOP $watch; for i in $(seq ${room}); do echo >&3; echo >&4; done 3>a 4>b; kill -CONT $watch`,
    { cwd: top, user: 'root' },
  )
  assert.match((await exit).message, /some are lost/)
}, { skip: BACKEND !== 'native' && "gVisor's queue of events has no limit" })
