// The proxy to a sandbox's ports.
import { createHash, randomBytes } from 'node:crypto'
import { once } from 'node:events'
import { request } from 'node:http'
import { Readable } from 'node:stream'
import { SERVER_URL, assert, control, host, http, keys, newKey, open, startServer, stopServer, test } from './harness.mjs'
import { PORT, PUBLIC_PORT, openForever, sandboxWithServer, sharedServer, toPort } from './ports.mjs'

const get = (sandbox, path, headers) => http('GET', path, { headers: { ...toPort(sandbox), ...headers } })
const answerWith = (sandbox, response, method = 'GET') => http(method, `/raw?${encodeURIComponent(response)}`, { headers: toPort(sandbox) })
const NO_TOKEN = { 'E2B-Traffic-Access-Token': undefined }

test('a port gets the method, the target and the body as they were sent, by headers or by host name', async (sdk) => {
  const sandbox = await sharedServer(sdk)
  const target = '/a%2Fb/../c%00?x=1+2&y=%zz'
  const byName = { Host: `${PORT}-${sandbox.sandboxID}.Sandbox.test:3000`, 'E2B-Traffic-Access-Token': sandbox.trafficAccessToken }
  for (const headers of [toPort(sandbox), byName, { ...byName, 'Transfer-Encoding': 'chunked' }]) {
    const { status, json } = await http('PROPFIND', target, { headers, body: 'text' })
    assert.deepEqual([status, json.method, json.target, json.body], [200, 'PROPFIND', target, 'text'])
  }
})

test('no token, key, address or hop-by-hop header enters a sandbox', async (sdk) => {
  const sandbox = await sharedServer(sdk)
  const { json } = await get(sandbox, '/', {
    'X-Access-Token': sandbox.envdAccessToken,
    'X-API-Key': keys.main,
    Authorization: `Bearer ${keys.main}`,
    Connection: 'X-Hop, Upgrade, Host',
    Upgrade: 'h2c',
    'X-Hop': '1',
    'X-Kept': '1',
  })
  assert.deepEqual(json.fields, [['Host', '127.0.0.1:3000'], ['X-Kept', '1'], ['Connection', 'close']])
  const own = await get(sandbox, '/', { Authorization: 'Bearer of-the-app' })
  assert.equal(Object.fromEntries(own.json.fields).Authorization, 'Bearer of-the-app')
})

test('a port needs a credential of its own sandbox', async (sdk) => {
  const sandbox = await sharedServer(sdk)
  const another = await sdk.shared('other')
  const statusWith = async (headers) => (await get(sandbox, '/', { ...NO_TOKEN, ...headers })).status
  assert.equal(await statusWith({}), 403)
  assert.equal(await statusWith({ 'E2B-Traffic-Access-Token': 'made-up' }), 403)
  assert.equal(await statusWith({ 'X-Access-Token': another.envdAccessToken }), 403)
  assert.equal(await statusWith({ 'X-API-Key': keys.other }), 502)
  assert.equal(await statusWith({ 'X-Access-Token': sandbox.envdAccessToken }), 200)
  assert.equal(await statusWith({ 'X-API-Key': keys.main }), 200)
})

test('a published port needs no token, and revoking the key ends its streams', async (sdk) => {
  const key = await newKey('publisher', 'publishing')
  const sandbox = await sandboxWithServer(sdk, { key })
  const statusOf = async (port) => (await http('GET', '/', { headers: { Host: `${port}-${sandbox.sandboxID}.sandbox.test` } })).status
  assert.deepEqual([await statusOf(PUBLIC_PORT), await statusOf(PORT)], [200, 403])

  const broken = assert.rejects((await openForever(sandbox)).toArray(), { code: 'ECONNRESET' })
  await host(`runcage key revoke "$(runcage key list --json | jq -r '.[] | select(.tenant == "publisher").id')"`)
  await broken
  assert.equal((await get(sandbox, '/')).status, 403)
  await host('runcage sandbox destroy "$1"', sandbox.sandboxID)
})

test('a closed port is a 502 that says so', async (sdk) => {
  const { status, json } = await http('POST', '/', { headers: toPort(await sharedServer(sdk), 49999), body: 'text' })
  assert.deepEqual([status, json.code], [502, 502])
  assert.match(json.message, /port is not open/)
})

test("a sandbox's port never leads to a control route, nor the reverse", async (sdk) => {
  const sandbox = await sharedServer(sdk)
  const key = { 'X-API-Key': keys.main }
  for (const path of ['/v2/sandboxes', '/healthz']) {
    assert.equal((await control('GET', path)).status, 200)
    assert.equal((await get(sandbox, path, key)).json.target, path)
    assert.equal((await get(sandbox, path, { ...key, 'E2b-Sandbox-Port': '49983' })).status, 404)
    assert.equal((await control('GET', path, { headers: { Host: `${PORT}-${sandbox.sandboxID}.elsewhere.test` } })).json.target, path)
  }
  assert.equal((await control('GET', '/health', { headers: { 'X-Access-Token': sandbox.envdAccessToken } })).status, 404)
})

test('bodies stream both ways at once', async (sdk) => {
  const sandbox = await sharedServer(sdk)
  const block = randomBytes(1 << 20)
  const count = Number(process.env.PORT_MEBIBYTES || 4)
  const [sent, received] = [createHash('sha256'), createHash('sha256')]
  const upload = request(`${SERVER_URL}/echo`, { method: 'POST', headers: toPort(sandbox), agent: false })
  Readable.from(Array(count).fill(block)).on('data', (piece) => sent.update(piece)).pipe(upload)
  const [response] = await once(upload, 'response')
  for await (const piece of response) received.update(piece)
  assert.equal(received.digest('hex'), sent.digest('hex'))
})

test('a server may refuse an upload that never ends', async (sdk) => {
  const upload = request(`${SERVER_URL}/refuse`, { method: 'POST', headers: toPort(await sharedServer(sdk)), agent: false })
  const block = Buffer.alloc(65536)
  // Without a turn of the event loop between blocks, Node would not read for as long as the server keeps up.
  new Readable({ read() { setImmediate(() => this.push(block)) } }).pipe(upload.on('error', () => {}))
  const [response] = await once(upload, 'response')
  upload.destroy()
  assert.equal(response.statusCode, 413)
})

test('the head and each event arrive before the server has sent the next', async (sdk) => {
  const sandbox = await sharedServer(sdk)
  const events = (await open('GET', '/events?2', { headers: toPort(sandbox) })).setEncoding('utf8')[Symbol.asyncIterator]()
  for (const number of [0, 1]) {
    await get(sandbox, '/release')
    assert.equal((await events.next()).value, `data: ${number}\n\n`)
  }
  assert.ok((await events.next()).done)
})

test('a WebSocket carries messages both ways, and closes cleanly', async (sdk) => {
  const socket = new WebSocket(`${SERVER_URL}/socket`, { headers: toPort(await sharedServer(sdk)) })
  const next = async () => (await once(socket, 'message'))[0].data
  assert.equal(await next(), 'hello')
  for (const text of ['short', randomBytes(200_000).toString('hex')]) {
    socket.send(text)
    assert.equal(await next(), text)
  }
  socket.close(1000)
  const [{ code, wasClean }] = await once(socket, 'close')
  assert.deepEqual([code, wasClean], [1000, true])
})

test("a response is written anew, with the server's own headers and without its framing", async (sdk) => {
  const sandbox = await sharedServer(sdk)
  const head = 'HTTP/1.1 103 Hints\r\n\r\nHTTP/1.1 418 Tea\r\nConnection: Hop\r\nHop: 1\r\nEmpty:\r\nSet-Cookie: a\r\nSet-Cookie: b\r\nContent-Length: 2\r\n\r\n'
  const { status, headers, text } = await answerWith(sandbox, `${head}okHTTP/1.1 200 Smuggled\r\n\r\n`)
  assert.deepEqual([status, headers.hop, headers.empty, headers['set-cookie'], text], [418, undefined, '', ['a', 'b'], 'ok'])
  assert.equal((await answerWith(sandbox, head, 'HEAD')).headers['content-length'], '2')
  assert.equal((await answerWith(sandbox, 'HTTP/1.1 204 None\r\n\r\n')).status, 204)
})

test('a malformed response is a 502, and one that is cut short breaks the connection', async (sdk) => {
  const sandbox = await sharedServer(sdk)
  const OK = 'HTTP/1.1 200 OK\r\n'
  for (const response of [
    '',
    'SSH-2.0\r\n\r\n',
    'HTTP/1.1 101 Unasked\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n',
    `${OK}Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n`,
    `${OK}Transfer-Encoding: gzip\r\n\r\n`,
  ])
    assert.match((await answerWith(sandbox, response)).text, /"code":502.*no valid response/)
  assert.match((await get(sandbox, '/long-head')).json.message, /larger than 32KiB/)
  for (const response of [`${OK}Content-Length: 9\r\n\r\nshort`, `${OK}Transfer-Encoding: chunked\r\n\r\n1\r\nx\r\n`])
    await assert.rejects(answerWith(sandbox, response), { code: 'ECONNRESET' })
})

test('an endless stream is broken off when the server restarts, and when the sandbox ends', async (sdk) => {
  const sandbox = await sandboxWithServer(sdk)
  const restart = () => stopServer().then(() => startServer())
  for (const end of [restart, () => control('DELETE', `/sandboxes/${sandbox.sandboxID}`)]) {
    const broken = assert.rejects((await openForever(sandbox)).toArray(), { code: 'ECONNRESET' })
    await end()
    await broken
  }
  assert.match((await get(sandbox, '/')).text, /"code":502.*was not found/)
})
