// What every test file imports. Tests run one after another, so a test may restart the server.
//
//   sdkTest('a file comes back', async (sdk) => { const sandbox = await sdk.shared(); ... })    once for each SDK
//   test('a bad token is a 401', async (sdk) => { ... })                                        once, with the newest
//
// `sdk` holds the package's exports, such as sdk.Sandbox and sdk.NotFoundError, and what `equip` adds.
import { before, test as nodeTest } from 'node:test'
import * as newest from 'e2b'
import * as old from 'e2b-old'
import { BACKEND, PATIENCE_MS, keys, setUpServer } from './server.mjs'

export { default as assert } from 'node:assert/strict'
export * from './server.mjs'
export * from './wire.mjs'

const SHARED_TIMEOUT_MS = 3_600_000
const sharedIds = new Map()
let created = []

function equip(name, exports) {
  return {
    ...exports,
    name,
    isNewest: name === 'new',

    /** A sandbox of the test's own, which is killed after it. */
    async create(options = {}) {
      const sandbox = await exports.Sandbox.create(options)
      created.push(() => exports.Sandbox.kill(sandbox.sandboxId, { apiKey: options.apiKey }))
      return sandbox
    },

    /** The sandbox that all tests share, one for each of `keys`. Starting one is slow under gVisor. */
    async shared(tenant = 'main') {
      const options = { apiKey: keys[tenant], timeoutMs: SHARED_TIMEOUT_MS }
      if (!sharedIds.has(tenant)) sharedIds.set(tenant, (await exports.Sandbox.create(options)).sandboxId)
      return exports.Sandbox.connect(sharedIds.get(tenant), options)
    },
  }
}

const sdks = { new: equip('new', newest), old: equip('old', old) }

const registered = []
const register = (...test) => registered.push(test)

function start(name, sdk, body, options) {
  nodeTest(name, { timeout: 3 * PATIENCE_MS, ...options }, async (context) => {
    context.after(async () => {
      const kills = created
      created = []
      await Promise.allSettled(kills.map((kill) => kill()))
    })
    await body(sdk, context)
  })
}

export function test(name, body, options) {
  register(`${BACKEND}: ${name}`, sdks.new, body, options)
}

export function sdkTest(name, body) {
  for (const version of (process.env.SDKS || 'new old').split(' '))
    register(`${BACKEND}, ${version} SDK: ${name}`, sdks[version], body)
}

/** node:test starts on the first test at once, and may take a file that is slow to load for the end of the run. So it
 * gets them all together. */
export function startTests() {
  before(setUpServer)
  for (const test of registered) start(...test)
}
