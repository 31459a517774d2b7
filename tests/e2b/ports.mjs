// Runs port_server.py in a sandbox, and addresses its ports.
import { readFileSync } from 'node:fs'
import { control, keys, open } from './harness.mjs'

export const PORT = 8000
export const PUBLIC_PORT = 8080

/** Resolves to what create answers with, once the server listens. */
export async function sandboxWithServer(sdk, { key = keys.main, network } = {}) {
  const { json: created } = await control('POST', '/sandboxes', { key, body: { templateID: 'base', timeout: 3600, secure: true, network } })
  const sandbox = await sdk.Sandbox.connect(created.sandboxID, { apiKey: key })
  const SOURCE = readFileSync(`${process.env.PROJECT}/tests/e2b/port_server.py`, 'utf8')
  await new Promise((onStdout, reject) =>
    sandbox.commands
      .run(`exec /usr/bin/python3 -I -c "$SOURCE" ${PORT} ${PUBLIC_PORT}`, { envs: { SOURCE }, timeoutMs: 0, onStdout })
      .then(reject, reject),
  )
  return created
}

let shared
export const sharedServer = (sdk) => (shared ??= sandboxWithServer(sdk))

export const toPort = (sandbox, port = PORT) => ({
  'E2b-Sandbox-Id': sandbox.sandboxID,
  'E2b-Sandbox-Port': String(port),
  'E2B-Traffic-Access-Token': sandbox.trafficAccessToken,
})

/** Resolves to a response that has begun, and that the server never ends. */
export async function openForever(sandbox) {
  const response = await open('GET', '/forever', { headers: toPort(sandbox) })
  await new Promise((resolve) => response.once('readable', resolve))
  return response
}
