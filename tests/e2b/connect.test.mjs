// The Process service on the wire. The exact statuses and fields are what E2B's Python SDK checks, and the JavaScript
// one does not.
import { addressing, assert, envd, eventually, frame, framesOf, open, openStream, stream, test, unary } from './harness.mjs'

const START = 'process.Process/Start'
const base64 = (text) => Buffer.from(text).toString('base64')
const shell = (script, more) => frame({ process: { cmd: '/bin/sh', args: ['-c', script] }, ...more })
const call = (sandbox, name, message, headers) => unary(sandbox, `process.Process/${name}`, message, headers)

/** Starts a command. Resolves to its pid, the response, and a function that gives the next frame's message. */
async function begin(sandbox, body, headers, procedure = START) {
  const response = await openStream(sandbox, procedure, body, headers)
  const frames = framesOf(response)
  const next = async () => (await frames.next()).value.message
  return { response, next, pid: (await next()).event.start.pid }
}

function assertError(reply, status, code, message) {
  assert.deepEqual([reply.status, reply.json?.code], [status, code], reply.text)
  assert.match(reply.json.message, message)
}

function assertStreamError(reply, code, message) {
  assert.deepEqual([reply.status, reply.messages, reply.end.error.code], [200, [], code], reply.text)
  assert.match(reply.end.error.message, message)
}

test('Start answers with exactly the frames and fields that E2B does', async (sdk) => {
  const sandbox = await sdk.shared()
  const python = { 'Connect-Protocol-Version': '1', 'Connect-Content-Encoding': 'identity', 'Connect-Timeout-Ms': '600000' }
  const reply = await stream(sandbox, START, shell("printf '\\377\\000' >&2; exit 3", { stdin: false }), python)

  assert.deepEqual([reply.status, reply.headers['content-type'], reply.end], [200, 'application/connect+json', {}])
  assert.deepEqual(reply.messages, [
    { event: { start: { pid: reply.messages[0].event.start.pid } } },
    { event: { data: { stderr: '/wA=' } } },
    { event: { end: { exitCode: 3, exited: true, status: 'exit status 3', error: 'exit status 3' } } },
  ])
  const health = await envd(sandbox, 'GET', '/health')
  assert.deepEqual([health.status, health.text], [204, ''])
})

test('a tag stands for a pid, numbers may be strings, and an idle stream gets keepalives', async (sdk) => {
  const sandbox = await sdk.shared()
  const tagged = { process: { tag: 'worker' } }
  const { pid, next } = await begin(sandbox, shell('exec cat', { tag: 'worker' }), { 'Keepalive-Ping-Interval': '1' })
  const nextEvent = async () => {
    const { event } = await next()
    return event.keepalive ? nextEvent() : event
  }

  assert.deepEqual(await next(), { event: { keepalive: {} } })
  const listed = await call(sandbox, 'List', {}, { 'Content-Encoding': 'identity', 'Connect-Timeout-Ms': '600000' })
  assert.deepEqual([listed.status, listed.headers['content-type']], [200, 'application/json'])
  assert.deepEqual(
    listed.json.processes.find(({ tag }) => tag === 'worker'),
    { pid, tag: 'worker', config: { cmd: '/bin/sh', args: ['-c', 'exec cat'], envs: {} } },
  )

  const sent = await call(sandbox, 'SendInput', { process: { pid: `${pid}` }, input: { stdin: '-_8' } })
  assert.deepEqual([sent.status, sent.json], [200, {}])
  assert.deepEqual(await nextEvent(), { data: { stdout: '+/8=' } })

  assert.equal((await call(sandbox, 'SendSignal', { ...tagged, signal: 15 })).status, 200)
  assert.deepEqual(await nextEvent(), {
    end: { exitCode: -1, exited: false, status: 'signal: terminated', error: 'signal: terminated' },
  })
  assert.deepEqual(await next(), {})
  assertError(await call(sandbox, 'SendSignal', { ...tagged, signal: 'SIGNAL_SIGKILL' }), 404, 'not_found', /./)
})

test('a field may be named in snake_case, but not under both of its names', async (sdk) => {
  const sandbox = await sdk.shared()
  const remove = (message) => unary(sandbox, 'filesystem.Filesystem/RemoveWatcher', message)
  const { watcherId } = (await unary(sandbox, 'filesystem.Filesystem/CreateWatcher', { path: '/tmp' })).json

  assertError(await remove({ watcherId, watcher_id: watcherId }), 400, 'invalid_argument', /watcher_id.*both/)
  assert.equal((await remove({ watcher_id: watcherId })).status, 200)
})

test("Start's deadline kills the command's whole group, and Connect's kills nothing", async (sdk) => {
  const sandbox = await sdk.shared()
  const deadline = { 'Connect-Timeout-Ms': '300' }
  const sleepers = async () => (await sandbox.commands.run("pgrep -fc '^sleep 60[23]' || true")).stdout.trim()
  const spared = await begin(sandbox, shell('exec sleep 603'))

  const [started, connected] = await Promise.all([
    stream(sandbox, START, shell('sleep 602 & sleep 602'), deadline),
    stream(sandbox, 'process.Process/Connect', frame({ process: { pid: spared.pid } }), deadline),
  ])
  assert.deepEqual([started.end.error.code, connected.end.error.code], ['deadline_exceeded', 'deadline_exceeded'])
  await eventually(async () => (await sleepers()) === '1')
  assert.equal(await sandbox.commands.kill(spared.pid), true)
  spared.response.destroy()
})

test('a client that never reads slows only its own command', async (sdk) => {
  const sandbox = await sdk.shared()
  const { pid, response } = await begin(sandbox, shell('exec head -c 900M /dev/zero'))
  const isBlocked = async () => /State:\s+S/.test((await sandbox.commands.run(`cat /proc/${pid}/status`)).stdout)

  await eventually(isBlocked)
  assert.equal((await sandbox.commands.run('head -c 1M /dev/zero')).stdout.length, 1 << 20)
  assert.equal(await sandbox.commands.kill(pid), true)
  response.destroy()
})

test('a missing, wrong or malformed token is a 401 on every route', async (sdk) => {
  const sandbox = await sdk.shared()
  const right = sandbox.envdAccessToken
  const flipped = right.slice(0, -1) + (right.endsWith('0') ? '1' : '0')
  const another = (await sdk.shared('tight')).envdAccessToken

  for (const token of [undefined, '', flipped, right.slice(1), right + '0', 'x'.repeat(4000), another]) {
    const headers = { 'X-Access-Token': token }
    assertError(await envd(sandbox, 'GET', '/health', { headers }), 401, 401, /./)
    assertError(await stream(sandbox, START, shell('true'), headers), 401, 'unauthenticated', /./)
  }
  const headers = { 'X-Access-Token': flipped }
  for (const name of ['List', 'SendInput', 'CloseStdin', 'SendSignal', 'Update'])
    assertError(await call(sandbox, name, {}, headers), 401, 'unauthenticated', /./)
  for (const name of ['Connect', 'StreamInput'])
    assertError(await stream(sandbox, `process.Process/${name}`, frame({}), headers), 401, 'unauthenticated', /./)
  assert.equal((await call(sandbox, 'List', {})).status, 200)
})

test('a malformed frame is a 400', async (sdk) => {
  const sandbox = await sdk.shared()
  const good = shell('true')
  const cases = [
    [Buffer.alloc(0), /ends before/],
    [good.subarray(0, 3), /ends before/],
    [good.subarray(0, -1), /ends before/],
    [Buffer.concat([good, good]), /exactly one frame/],
    [frame({}, 1), /flags/],
    [frame({}, 2), /flags/],
    [frame('{"process":'), /request:1/],
    [frame('['.repeat(1000)), /request:1/],
  ]
  for (const [body, message] of cases) assertError(await stream(sandbox, START, body), 400, 'invalid_argument', message)
  assertError(await stream(sandbox, 'process.Process/StreamInput', good.subarray(0, -1)), 400, 'invalid_argument', /ends before/)
  assertError(await call(sandbox, 'List', 'nonsense'), 400, 'invalid_argument', /request:1/)
  assert.deepEqual((await stream(sandbox, START, good)).end, {})
})

test('an oversized message is a 413 as soon as its length is known', async (sdk) => {
  const sandbox = await sdk.shared()
  const header = Buffer.from([0, 0, 0x40, 0, 1])

  for (const name of ['Start', 'StreamInput'])
    assertError(await stream(sandbox, `process.Process/${name}`, header), 413, 'invalid_argument', /4MiB/)
  const headers = { ...addressing(sandbox), 'Content-Type': 'application/json', 'Content-Length': (4 << 20) + 1 }
  const response = await open('POST', '/process.Process/SendInput', { headers })
  response.destroy()
  assert.equal(response.statusCode, 413)
  assert.equal((await call(sandbox, 'List', '{}'.padEnd(4 << 20))).status, 200)
})

test('a field, value, codec or header that cannot be honoured is refused by name', async (sdk) => {
  const sandbox = await sdk.shared()
  const process = { pid: 999_999 }
  const messages = [
    ['List', { filter: 'all' }, /filter/],
    ['CloseStdin', {}, /"process" is missing/],
    ['CloseStdin', { process: { pid: 1, tag: 'a' } }, /either "pid" or "tag"/],
    ['CloseStdin', { process: { pid: -1 } }, /process\.pid/],
    ['CloseStdin', { process: { pid: 2 ** 32 } }, /process\.pid/],
    ['CloseStdin', { process: { tag: 'a\0' } }, /process\.tag.*NUL/],
    ['SendInput', { process, input: { stdin: 'a*b=' } }, /input\.stdin.*base64/],
    ['SendInput', { process, input: { stdin: 'YQ==', pty: 'YQ==' } }, /input.*exactly one/],
    ['SendSignal', { process, signal: 'SIGNAL_SIGHUP' }, /SIGNAL_SIGHUP/],
    ['SendSignal', { process, signal: 1 }, /signal: unknown value 1/],
    ['Update', { process, pty: { size: { cols: 65536, rows: 1 } } }, /pty\.size/],
  ]
  for (const [name, message, reason] of messages) assertError(await call(sandbox, name, message), 400, 'invalid_argument', reason)

  const headers = [
    [{ 'Content-Type': 'application/proto' }, 415, 'unimplemented', /application\/proto/],
    [{ 'Content-Encoding': 'gzip' }, 415, 'unimplemented', /gzip/],
    [{ 'Connect-Timeout-Ms': 'soon' }, 400, 'invalid_argument', /Connect-Timeout-Ms/],
    [{ 'Keepalive-Ping-Interval': '0' }, 400, 'invalid_argument', /Keepalive-Ping-Interval/],
    ...['!', base64(':'), base64('root'), base64('root\0:')].map((user) => [{ Authorization: `Basic ${user}` }, 401, 'unauthenticated', /Authorization/]),
  ]
  for (const [header, ...error] of headers) assertError(await call(sandbox, 'List', {}, header), ...error)

  assertStreamError(await stream(sandbox, START, shell('true', { priority: 1 })), 'invalid_argument', /priority/)
  assertStreamError(await stream(sandbox, START, frame({ process: { cmd: 'sh', envs: { 'A=B': '' } } })), 'invalid_argument', /A=B/)
  assertStreamError(await stream(sandbox, START, frame({ process: { cmd: '/missing' } })), 'invalid_argument', /\/missing/)
  assertStreamError(await stream(sandbox, 'process.Process/StreamInput', frame({ keepalive: {} })), 'invalid_argument', /start/)
})
