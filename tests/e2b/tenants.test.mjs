// What keeps tenants apart, and what ends when a key is revoked.
import { assert, control, envd, host, http, keys, newKey, sdkTest, test } from './harness.mjs'

const NO_SUCH_ID = 'a'.repeat(20)

/** What each control route says about a sandbox. */
const probe = (id, key) =>
  Promise.all(
    [['GET', ''], ['GET', '/metrics'], ['POST', '/connect'], ['POST', '/pause'], ['POST', '/timeout', { timeout: 1 }], ['DELETE', '']].map(
      async ([method, route, body]) => (await control(method, `/sandboxes/${id}${route}`, { key, body })).json,
    ),
  )

/** Nothing listens in the sandbox, so whoever is let through gets 502. */
const atPort = (sandbox, token, port = 9) =>
  http('GET', '/', { headers: { 'E2b-Sandbox-Id': sandbox.sandboxId, 'E2b-Sandbox-Port': port, 'E2B-Traffic-Access-Token': token } })

test("another tenant's sandbox, or the operator's, looks like none, also after it has ended", async (sdk) => {
  const sandbox = await sdk.create()
  const operators = await host('runcage sandbox create')
  const unknown = await probe(NO_SUCH_ID, keys.other)
  assert.deepEqual(unknown.map(({ code }) => code), Array(6).fill(404))
  for (const id of [sandbox.sandboxId, operators, '..%2F..%2Fetc']) assert.deepEqual(await probe(id, keys.other), unknown)
  const listed = (await control('GET', '/v2/sandboxes', { key: keys.other })).text
  assert.ok(!listed.includes(sandbox.sandboxId) && !listed.includes(operators))
  await host('runcage sandbox destroy "$1"', operators)

  assert.equal(await sdk.Sandbox.kill(sandbox.sandboxId), true)
  assert.deepEqual(await probe(sandbox.sandboxId, keys.other), unknown)
  assert.match((await control('GET', `/sandboxes/${sandbox.sandboxId}`)).json.message, /it has ended/)
})

test('a token opens only its own sandbox, and a traffic token only its ports', async (sdk) => {
  const [ours, theirs] = [await sdk.shared(), await sdk.shared('other')]
  const health = async (token) => (await envd(ours, 'GET', '/health', { headers: { 'X-Access-Token': token } })).status
  const token = ours.envdAccessToken
  const wrong = [undefined, '', token.slice(1), `${token}0`, token.slice(0, -1) + 'x', '../'.repeat(26) + '..', theirs.envdAccessToken, ours.trafficAccessToken, keys.main]
  assert.deepEqual(await Promise.all([token, ...wrong].map(health)), [204, ...wrong.map(() => 401)])
  assert.equal((await control('GET', `/sandboxes/${ours.sandboxId}`, { key: token })).status, 401)
  assert.deepEqual([(await atPort(ours, ours.trafficAccessToken)).status, (await atPort(ours, theirs.trafficAccessToken)).status], [502, 403])
})

test('a port in network.publish needs no token, unless the create forbids that', async (sdk) => {
  const apiKey = await newKey('publisher', 'publishing')
  const open = await sdk.create({ apiKey })
  const shut = await sdk.create({ apiKey, network: { allowPublicTraffic: false } })
  const replies = [atPort(open, undefined, 8080), atPort(open), atPort(shut, undefined, 8080), atPort(shut, shut.trafficAccessToken, 8080)]
  assert.deepEqual((await Promise.all(replies)).map(({ status }) => status), [502, 403, 403, 502])
})

test('limits.sandboxes holds for creates at the same time, and for each tenant apart', async (sdk) => {
  const apiKey = await newKey('few', 'few')
  const attempts = await Promise.allSettled([1, 2, 3, 4, 5].map(() => sdk.create({ apiKey, timeoutMs: 7_200_000 })))
  const made = attempts.flatMap(({ value }) => value ?? [])
  assert.equal(made.length, 2)
  for (const { reason } of attempts.filter(({ reason }) => reason))
    assert.ok(reason instanceof sdk.RateLimitError && reason.message.includes('limits.sandboxes'), reason)
  const { startedAt, endAt } = await made[0].getInfo()
  assert.equal(endAt - startedAt, 3_600_000)

  await sdk.create({ apiKey: await newKey('another-few', 'few') })
  await made[0].kill()
  await sdk.create({ apiKey })
})

sdkTest("revoking a key ends its tokens, links and streams at once, and not those of its tenant's other key", async (sdk) => {
  const [revoked, kept] = [await newKey('revoking'), await newKey('revoking')]
  const { sandboxId } = await sdk.create({ apiKey: kept })
  const [lost, good] = await Promise.all([revoked, kept].map((apiKey) => sdk.Sandbox.connect(sandboxId, { apiKey })))
  const download = async (sandbox) => {
    const link = new URL(await sandbox.downloadUrl('/etc/passwd'))
    return (await http('GET', link.pathname + link.search)).status
  }
  const statuses = async (sandbox) => [
    (await envd(sandbox, 'GET', '/health')).status,
    (await atPort(sandbox, sandbox.trafficAccessToken)).status,
    await download(sandbox),
  ]
  const reader = await good.commands.run('head -n 1', { background: true, stdin: true, timeoutMs: 0 })
  const cut = assert.rejects((await lost.commands.connect(reader.pid, { timeoutMs: 0 })).wait())
  assert.deepEqual(await statuses(lost), [204, 502, 200])

  await host('runcage key revoke "$1"', revoked)
  assert.deepEqual(await statuses(lost), [401, 403, 401])
  assert.equal((await control('GET', '/v2/sandboxes', { key: revoked })).status, 401)
  await cut
  assert.deepEqual(await statuses(good), [204, 502, 200])
  await good.commands.sendStdin(reader.pid, 'still here\n')
  assert.equal((await reader.wait()).stdout, 'still here\n')
})
