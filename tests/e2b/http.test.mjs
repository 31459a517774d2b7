// The TCP port itself: heads, bodies, connections, runcage's own routes beside E2B's, and TLS.
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { mkdtempSync, readFileSync } from 'node:fs'
import { connect } from 'node:net'
import * as tls from 'node:tls'
import { assert, control, eventually, host, http, keys, test } from './harness.mjs'
import { sharedServer, toPort } from './ports.mjs'

const RUNCAGE = `${process.env.PROJECT}/build/runcage`
const TASK = JSON.stringify({ command: ['echo', 'ran'] })

const lines = (headers) => Object.entries(headers).map(([name, value]) => `${name}: ${value}\r\n`).join('')
const head = (start, headers = {}, more = '') => `${start} HTTP/1.1\r\n${lines({ Host: 'x', ...headers })}${more}\r\n`
const statusesIn = (text) => [...text.matchAll(/HTTP\/1.1 (\d+)/g)].map((match) => Number(match[1]))

/** Sends `text`, and resolves to all that comes until the server closes. */
async function exchange(text, socket = connect(3000, '127.0.0.1')) {
  socket.write(text)
  return Buffer.concat(await socket.toArray()).toString()
}

async function readUntil(socket, ending) {
  let text = ''
  while (!text.includes(ending)) text += socket.read() ?? (await once(socket, 'readable'), '')
  return text
}

test('a malformed or oversized head gets its 4xx, in the form of E2B', async () => {
  const address = (id, port) => ({ 'E2b-Sandbox-Id': id, 'E2b-Sandbox-Port': port })
  for (const [status, start, headers, more] of [
    [200, 'GET /v2/sandboxes'],
    [404, 'GET /v2%2Fsandboxes'],
    [405, 'PATCH /v2/sandboxes'],
    [431, 'GET /v2/sandboxes', { Long: 'x'.repeat(20_000) }],
    [400, 'GET /v2/sandboxes?state=%00'],
    [400, 'GET http://x/v2/sandboxes'],
    [400, 'POST /v2/sandboxes', { 'Content-Length': 0 }, 'Content-Length: 0\r\n'],
    [400, 'GET /', { 'E2b-Sandbox-Id': 'a' }],
    [400, 'GET /', address('../a', 80)],
    [400, 'GET /', address('a', 0)],
    [400, 'GET /', address('a', 65536)],
    [400, 'GET /', address('a', 80), 'E2b-Sandbox-Id: b\r\n'],
    [400, 'GET /', { ...address('a', 80), Host: '80-b.sandbox.test' }],
    [400, 'GET /', { Host: '99999-a.sandbox.test' }],
  ]) {
    const text = await exchange(head(start, { 'X-API-Key': keys.main, Connection: 'close', ...headers }, more))
    assert.deepEqual(statusesIn(text), [status], start + text)
    if (status !== 200) assert.equal(JSON.parse(text.split('\r\n\r\n')[1]).code, status)
  }
})

test('/v1 takes the API key in either header, and refuses a stranger before the body', async () => {
  const key = { 'X-API-Key': keys.main }
  const bearer = await http('POST', '/v1/executions', { headers: { Authorization: `Bearer ${keys.main}` }, body: TASK })
  assert.deepEqual([bearer.json.stdout, bearer.json.principal], ['ran\n', 'tenant:main'])

  const waits = { 'Content-Length': 2, Expect: '100-continue' }
  assert.match(await exchange(head('POST /v1/executions', waits)), /^HTTP\/1.1 401 .*\{"error":/s)
  const socket = connect(3000, '127.0.0.1')
  socket.write(head('POST /v1/executions', { ...waits, ...key, Connection: 'close' }))
  assert.deepEqual(statusesIn(await readUntil(socket, '\r\n\r\n')), [100])
  assert.match(await exchange('{}', socket), /^HTTP\/1.1 400 .*command/s)
})

test('over TCP, /metrics is for nobody, and /healthz says no more than its status', async () => {
  assert.match(await host('curl -s --unix-socket /run/serve.sock http://localhost/metrics'), /runcage_running/)
  assert.deepEqual([(await http('GET', '/metrics')).status, (await control('GET', '/metrics')).status], [401, 403])
  assert.deepEqual((await http('GET', '/healthz')).json, { status: 'ok' })
})

test('one connection carries requests to ports and to routes in turn', async (sdk) => {
  const port = toPort(await sharedServer(sdk))
  const text = await exchange(
    `${head('POST /', { ...port, 'Content-Length': 2 })}{}` +
      head('HEAD /', port) +
      head('GET /v2/sandboxes') +
      head('GET /healthz', { Connection: 'close' }),
  )
  assert.deepEqual(statusesIn(text), [200, 200, 401, 200])
  for (const start of ['HEAD /events?0', `GET /raw?${encodeURIComponent('HTTP/1.1 204 None\r\n\r\n')}`])
    assert.match(await exchange(head(start, { ...port, Connection: 'close' })), /^HTTP\/1.1 20[04] (.+\r\n)+\r\n$/)
})

async function makeCertificates() {
  const directory = mkdtempSync('/tmp/tls-')
  await host(
    `cd "$1"; make() { openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout $1.key -out $1.pem -subj /CN=$1 "\${@:2}"; }
    make ca; make server -CA ca.pem -CAkey ca.key -addext 'subjectAltName=DNS:*.sandbox.test' -addext basicConstraints=CA:FALSE`,
    directory,
  )
  return directory
}

/** Starts another server on port 3443, for the rest of the test. */
async function serveBeside(context, ...flags) {
  const server = spawn(RUNCAGE, ['serve', '--listen', '127.0.0.1:3443', '--domain', 'sandbox.test', '--pool', '0', ...flags], { stdio: 'ignore' })
  const exited = once(server, 'exit')
  context.after(() => (server.kill(), exited))
  await eventually(() => {
    const probe = connect(3443, '127.0.0.1')
    return once(probe, 'connect').then(() => probe.destroy(), () => false)
  })
}

test('TLS carries routes, ports and WebSockets, and needs a certificate that fits its key', async (sdk, context) => {
  const [directory, sandbox] = await Promise.all([makeCertificates(), sharedServer(sdk)])
  const identity = (key) => ['--tls-cert', `${directory}/server.pem`, '--tls-key', `${directory}/${key}`]
  await assert.rejects(host('runcage serve --listen 127.0.0.1:3443 --pool 0 "$@"', ...identity('ca.key')), {
    stderr: /--tls-cert and --tls-key must be .* do not match/,
  })
  const swapped = ['--tls-cert', `${directory}/server.key`, '--tls-key', `${directory}/server.pem`]
  await assert.rejects(host('runcage serve --listen 127.0.0.1:3443 --pool 0 "$@"', ...swapped), { stderr: /swap them/ })
  await serveBeside(context, ...identity('server.key'))

  const options = { host: '127.0.0.1', port: 3443, servername: 'api.sandbox.test', ca: readFileSync(`${directory}/ca.pem`) }
  const secure = () => tls.connect({ ...options, ALPNProtocols: ['h2', 'http/1.1'] })
  const close = { Connection: 'close' }
  assert.deepEqual(statusesIn(await exchange(head('GET /v2/sandboxes', { 'X-API-Key': keys.main, ...close }), secure())), [200])
  const body = 'x'.repeat(300_000)
  const echoed = await exchange(head('POST /echo', { ...toPort(sandbox), 'Content-Length': body.length, ...close }) + body, secure())
  assert.equal(echoed.split('\r\n\r\n')[1].replaceAll(/[^x]/g, ''), body)

  const socket = secure().setEncoding('latin1')
  socket.write(head('GET /socket', { ...toPort(sandbox), Connection: 'Upgrade', Upgrade: 'websocket', 'Sec-WebSocket-Key': 'made-up' }))
  assert.match(await readUntil(socket, 'hello'), /^HTTP\/1.1 101 /)
  assert.notEqual(socket.alpnProtocol, 'h2')
  socket.write('\x81\x84\0\0\0\0ping', 'latin1')
  assert.equal(await readUntil(socket, 'ping'), '\x81\x04ping')
  socket.destroy()
  assert.doesNotMatch(await exchange(head('GET /healthz'), connect(3443, '127.0.0.1')).catch(() => ''), /HTTP/)
})

test('a silent stranger is timed out, and a connection that has been used stays open', async (sdk, context) => {
  await serveBeside(context, '--timeout', '1s')
  const used = connect(3443, '127.0.0.1')
  used.write(head('GET /healthz'))
  await readUntil(used, '}')
  const [silent, late] = await Promise.all(['', 'GET /v2/sandboxes HTTP/1.1\r\n'].map((text) => exchange(text, connect(3443, '127.0.0.1'))))
  assert.equal(silent, '')
  assert.match(late, /^HTTP\/1.1 408 .*"code":408/s)
  assert.deepEqual(statusesIn(await exchange(head('GET /healthz', { Connection: 'close' }), used)), [200])
})
