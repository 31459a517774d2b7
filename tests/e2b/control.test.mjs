// The control routes: create, connect, get, list, kill, timeout, pause and metrics.
import { AUDIT, assert, control, envd, eventually, host, newKey, sdkTest, test } from './harness.mjs'

const HOUR_MS = 3_600_000
const create = (body, options) => control('POST', '/v2/sandboxes', { body: { templateID: 'base', ...body }, ...options })
const lifeOf = (info) => new Date(info.endAt) - new Date(info.startedAt)
const typesOf = (object, names) => names.map((name) => typeof object[name]).join(' ')

async function idsOf(pages) {
  const ids = []
  while (pages.hasNext) ids.push((await pages.nextItems()).map((info) => info.sandboxId))
  return ids
}

sdkTest('a sandbox is created, described, extended, paused, resumed and killed', async (sdk) => {
  const sandbox = await sdk.create({ metadata: { job: 'é 1' }, envs: { API_TOKEN: 'made-up' }, timeoutMs: HOUR_MS })
  const info = await sandbox.getInfo()
  assert.deepEqual(
    [info.templateId, info.state, info.metadata, info.cpuCount, info.memoryMB, info.envdVersion, lifeOf(info)],
    ['base', 'running', { job: 'é 1' }, 2, 4096, '0.6.4', HOUR_MS],
  )
  assert.equal(sandbox.getHost(80), `80-${sandbox.sandboxId}.sandbox.test:3000`)
  const [sample] = (await sandbox.getMetrics()).slice(-1)
  assert.ok(sample.memUsed > 0 && sample.memTotal === 4 * 2 ** 30 && sample.timestamp >= info.startedAt)

  await sdk.Sandbox.connect(sandbox.sandboxId, { timeoutMs: 60_000 })
  assert.equal(lifeOf(await sandbox.getInfo()), HOUR_MS)
  await sandbox.setTimeout(HOUR_MS / 2)
  assert.ok(lifeOf(await sandbox.getInfo()) < HOUR_MS)
  await sandbox.setTimeout(24 * HOUR_MS)
  assert.equal(lifeOf(await sandbox.getInfo()), 8 * HOUR_MS)

  const cat = await sandbox.commands.run('head -n 1; echo $API_TOKEN', { background: true, stdin: true, timeoutMs: 0 })
  assert.deepEqual([await sandbox.pause(), await sandbox.pause()], [true, false])
  assert.deepEqual([(await sandbox.getInfo()).state, await sandbox.isRunning()], ['paused', false])
  await sandbox.connect()
  await sandbox.commands.sendStdin(cat.pid, 'kept\n')
  assert.equal((await cat.wait()).stdout, 'kept\nmade-up\n')

  assert.deepEqual([await sdk.Sandbox.kill(sandbox.sandboxId), await sdk.Sandbox.kill(sandbox.sandboxId)], [true, false])
  await assert.rejects(sandbox.getInfo(), sdk.SandboxNotFoundError)
  await assert.rejects(sdk.Sandbox.connect(sandbox.sandboxId), sdk.SandboxNotFoundError)
  const receipts = await host('jq -c --arg id "$1" \'select(.event == "end" and .container == $id) | [.principal, .principalVerified]\' "$2"', sandbox.sandboxId, AUDIT)
  assert.equal(receipts, '["tenant:main",true]')
})

sdkTest('at its timeout a sandbox pauses if it was asked to, and traffic wakes it', async (sdk) => {
  const sandbox = await sdk.create({ lifecycle: { onTimeout: 'pause', autoResume: true } })
  assert.deepEqual((await sandbox.getInfo()).lifecycle, { onTimeout: 'pause', autoResume: true })
  await sandbox.setTimeout(0)
  await eventually(async () => (await sandbox.getInfo()).state === 'paused')
  const asleep = Date.now()
  assert.equal((await sandbox.commands.run('echo awake')).stdout, 'awake\n')
  const { state, endAt } = await sandbox.getInfo()
  assert.equal(state, 'running')
  assert.ok(endAt - asleep > 290_000, 'it stays awake for five minutes, however short its timeout was')
})

test('the routes that Python uses have its statuses and fields, and an ended sandbox says why', async () => {
  const made = await control('POST', '/sandboxes', { body: { templateID: 'code-interpreter-v1', secure: true, timeout: 600, metadata: null } })
  const path = `/sandboxes/${made.json.sandboxID}`
  const post = async (route, body) => (await control('POST', path + route, { body })).status
  assert.equal(made.status, 201)
  const texts = ['sandboxID', 'templateID', 'clientID', 'envdVersion', 'envdAccessToken', 'trafficAccessToken', 'domain']
  assert.equal(typesOf(made.json, texts), texts.map(() => 'string').join(' '))

  const detail = (await control('GET', path)).json
  assert.equal(typesOf(detail, ['startedAt', 'endAt', 'state', 'cpuCount', 'memoryMB', 'diskSizeMB']), 'string string string number number number')
  const [sample] = (await control('GET', `${path}/metrics?start=0`)).json
  const numbers = ['timestampUnix', 'cpuCount', 'cpuUsedPct', 'memUsed', 'memTotal', 'memCache', 'diskUsed', 'diskTotal']
  assert.equal(typesOf(sample, numbers), numbers.map(() => 'number').join(' '))
  assert.deepEqual((await control('GET', `${path}/metrics?end=1`)).json, [])

  assert.deepEqual([await post('/connect', { timeout: 1 }), await post('/resume', {}), await post('/pause'), await post('/pause')], [200, 409, 204, 409])
  assert.deepEqual([await post('/connect', { timeout: 1 }), await post('/pause', { memory: true })], [201, 204])
  assert.deepEqual([await post('/resume', { autoPause: true }), await post('/resume', { timeout: 60 })], [400, 201])
  assert.deepEqual([await post('/timeout', {}), await post('/timeout', { timeout: -1 }), await post('/timeout', { timeout: 0 })], [400, 400, 204])

  const gone = await eventually(async () => {
    const reply = await control('GET', path)
    return /timeout/.test(reply.json.message) && reply
  })
  assert.deepEqual([gone.status, gone.json.code], [404, 404])
  const health = await envd(made.json, 'GET', '/health')
  assert.equal(health.status, 502)
  assert.match(health.json.message, /^The sandbox was not found: it has ended: its timeout/)
})

test('a listing is filtered and paged', async (sdk) => {
  const apiKey = await newKey('lister')
  const odd = { 'a b&c': '=%20+é' }
  const ids = []
  for (const metadata of [{ ...odd, n: '0' }, { n: '1' }, { ...odd, n: '2' }]) ids.push((await sdk.create({ apiKey, metadata })).sandboxId)
  await sdk.Sandbox.pause(ids[1], { apiKey })
  const list = (options) => idsOf(sdk.Sandbox.list({ apiKey, ...options }))
  const { startedAt } = await sdk.Sandbox.getInfo(ids[1], { apiKey })

  assert.deepEqual(await list({ limit: 2 }), [[ids[2], ids[1]], [ids[0]]])
  assert.deepEqual(await list({ limit: 1, order: 'asc' }), ids.map((id) => [id]))
  assert.deepEqual(await list({ query: { metadata: odd } }), [[ids[2], ids[0]]])
  assert.deepEqual(await list({ query: { metadata: { ...odd, n: '0' } } }), [[ids[0]]])
  assert.deepEqual(await list({ query: { state: ['paused'] } }), [[ids[1]]])
  assert.deepEqual(await list({ query: { state: ['running', 'paused'], startedAfter: startedAt } }), [[ids[2], ids[1]]])
  assert.deepEqual(await list({ query: { template: 'other' } }), [[]])

  const older = await control('GET', '/sandboxes', { key: apiKey })
  assert.deepEqual(older.json.map((detail) => detail.sandboxID), [ids[2], ids[0]])
  assert.doesNotMatch(older.text, /Token/)
  for (const query of ['limit=0', 'limit=101', 'state=dead', 'order=up', 'nextToken=x', 'metadata=a', 'startedAfter=2030', 'team=a']) {
    const reply = await control('GET', `/v2/sandboxes?${query}`)
    assert.equal(reply.status, 400, query)
    assert.ok(reply.json.message.includes(query.split('=')[0]), reply.text)
  }
})

sdkTest('a listing finds a sandbox by its metadata', async (sdk) => {
  const { sandboxId } = await sdk.create({ metadata: { 'found by': sdk.name } })
  assert.deepEqual(await idsOf(sdk.Sandbox.list({ query: { metadata: { 'found by': sdk.name } } })), [[sandboxId]])
})

test('requests with one Idempotency-Key make one sandbox, even at the same time', async () => {
  const headers = { 'Idempotency-Key': 'once' }
  const replies = await Promise.all([1, 2, 3].map(() => create({}, { headers })))
  assert.deepEqual(replies.map(({ status, text }) => [status, text]), Array(3).fill([201, replies[0].text]))
  assert.equal((await create({ timeout: 9 }, { headers })).status, 400)
  await control('DELETE', `/sandboxes/${replies[0].json.sandboxID}`)
})

test('a field or route that runcage cannot honour is refused by name, and not retried', async (sdk) => {
  const path = `/sandboxes/${(await sdk.shared()).sandboxId}`
  const refusals = [
    [400, 'mcp', create({ mcp: {} })],
    [400, 'iam', create({ iam: { tokens: {} } })],
    [400, 'volumeMounts', create({ volumeMounts: [{ name: 'a', path: '/a' }] })],
    [400, 'secure', create({ secure: false })],
    [400, 'autoPauseMemory', create({ autoPause: true, autoPauseMemory: false })],
    [400, 'allowAnything', create({ allowAnything: false })],
    [400, 'network.rules', create({ network: { rules: { 'a.test': [] } } })],
    [400, 'network.egressProxy', create({ network: { egressProxy: { address: 'a.test:1080' } } })],
    [400, 'network.maskRequestHost', create({ network: { maskRequestHost: 'a.test' } })],
    [400, 'envVars.RUNCAGE_A', create({ envVars: { RUNCAGE_A: '' } })],
    [400, 'metadata', create({ metadata: { a: 'a'.repeat(70_000) } })],
    [400, 'templateID', control('POST', '/v2/sandboxes')],
    [400, 'request', control('POST', '/v2/sandboxes', { body: '{' })],
    [404, 'my-template', create({ templateID: 'my-template' })],
    [400, 'memory', control('POST', `/v2${path}/connect`, { body: { memory: false } })],
    [501, 'network', control('PUT', `${path}/network`)],
    [501, 'tags', control('POST', '/templates/tags')],
    [501, 'volumes', control('GET', '/volumes')],
  ]
  for (const [status, name, pending] of refusals) {
    const reply = await pending
    assert.deepEqual([reply.status, reply.json.code, reply.headers['should-retry']], [status, status, 'false'], reply.text)
    assert.ok(reply.json.message.includes(name), reply.text)
  }
})
