// A request only narrows the profile's network, and no sandbox reaches the API. The far hosts are in a network
// namespace that this file makes.
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { appendFileSync } from 'node:fs'
import { createServer } from 'node:http'
import { assert, control, eventually, host, newKey, test } from './harness.mjs'

const ALL_TRAFFIC = '0.0.0.0/0'
const FAR_SERVER = "require('http').createServer((_, response) => response.end()).listen(80, () => console.log())"

async function stop(child) {
  child.kill()
  await once(child, 'exit')
}

/** Makes 10.77.0.2 and 10.77.0.3 answer on port 80. The test host itself is 10.77.0.1. */
async function connectFarHosts(context) {
  const server = spawn('unshare', ['--net', process.execPath, '-e', FAR_SERVER], { stdio: ['ignore', 'pipe', 'inherit'] })
  await once(server.stdout, 'data')
  context.after(() => host('ip link delete uplink').finally(() => stop(server)))
  await host(
    `ip link add uplink type veth peer name far netns $1
     ip address add 10.77.0.1/24 dev uplink; ip link set uplink up
     nsenter -t $1 -n sh -ec 'ip address add 10.77.0.2/24 dev far; ip address add 10.77.0.3/24 dev far; ip link set far up'`,
    server.pid,
  )
  appendFileSync('/etc/hosts', '10.77.0.2 two.far.test\n10.77.0.3 three.far.test\n127.0.0.1 api.test\n')
}

/** Resolves to those of `places` that answer HTTP to the sandbox. */
async function reached(sandbox, places) {
  const script = `for place in ${places.join(' ')}; do curl -so /dev/null http://$place/healthz && echo $place; done; true`
  return (await sandbox.commands.run(script)).stdout.split('\n').filter(Boolean)
}

test('allowOut, denyOut and allow_internet_access take away from what the profile allows', async (sdk, context) => {
  await connectFarHosts(context)
  const apiKey = await newKey('networked', 'networked')
  const places = ['two.far.test', 'three.far.test', '10.77.0.2', '10.77.0.3']
  const reachedWith = async (options) => reached(await sdk.create({ apiKey, ...options }), places)

  assert.deepEqual(await reachedWith({}), places)
  assert.deepEqual(await reachedWith({ network: { denyOut: ['10.77.0.3'] } }), ['two.far.test', '10.77.0.2'])
  assert.deepEqual(await reachedWith({ network: { allowOut: ['three.far.test', '10.77.0.2'], denyOut: [ALL_TRAFFIC] } }), ['three.far.test', '10.77.0.2'])

  const offline = await sdk.create({ apiKey, allowInternetAccess: false })
  assert.deepEqual(await reached(offline, places), [])
  assert.equal((await offline.getInfo()).allowInternetAccess, false)
})

test('naming a host beyond the profile is a 403 that names the key', async () => {
  const key = await newKey('networked', 'networked')
  const cases = [
    [403, 'network.allow', { allowOut: ['other.test'], denyOut: [ALL_TRAFFIC] }],
    [403, 'network.allow', { allowOut: ['10.77.0.0/16'] }],
    [403, 'network.deny', { allowOut: ['denied.far.test'], denyOut: [ALL_TRAFFIC] }],
    [400, ALL_TRAFFIC, { allowOut: ['two.far.test'] }],
    [400, 'denyOut', { denyOut: ['two.far.test'] }],
    [400, 'allowOut', { allowOut: ['http://two.far.test'] }],
  ]
  for (const [status, named, network] of cases) {
    const reply = await control('POST', '/v2/sandboxes', { key, body: { templateID: 'base', network } })
    assert.ok(reply.status === status && reply.json.message.includes(named), reply.text)
  }
})

test('no sandbox reaches the API, though it reaches another server at the same address and port', async (sdk, context) => {
  await connectFarHosts(context)
  const sandbox = await sdk.create({ apiKey: await newKey('networked', 'networked') })
  const other = createServer((_, response) => response.end()).listen(3001, '10.77.0.1')
  await once(other, 'listening')
  const whileOther = await reached(sandbox, ['10.77.0.1:3001']).finally(() => other.close())
  assert.deepEqual(whileOther, ['10.77.0.1:3001'])

  const flags = ['serve', '--listen', '10.77.0.1:3001', '--behind-proxy', '--pool', '0']
  const api = spawn(`${process.env.PROJECT}/build/runcage`, flags, { stdio: 'ignore' })
  context.after(() => stop(api))
  await eventually(() => fetch('http://10.77.0.1:3001/healthz').catch(() => false))
  assert.deepEqual(await reached(sandbox, ['10.77.0.1:3001', 'api.test:3000', '10.77.0.2']), ['10.77.0.2'])

  const receipt = JSON.parse(await host('runcage once --json --allow 10.77.0.1:3001 -- curl -s http://10.77.0.1:3001/healthz || true'))
  assert.deepEqual([receipt.stdout, receipt.network[0].reason], ['', "no sandbox may reach runcage's API"])
})
