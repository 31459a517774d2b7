// The shared server, and the machine that it runs on.
import { execFile } from 'node:child_process'
import { setTimeout as sleep } from 'node:timers/promises'
import { promisify } from 'node:util'

export const SERVER_URL = process.env.E2B_API_URL
export const BACKEND = process.env.BACKEND || 'native'
export const AUDIT = '/var/log/runcage/audit.jsonl'
export const PATIENCE_MS = 1000 * (process.env.PATIENCE || 20)

/** Runs a bash script as root, in the project's directory and with `runcage` on the PATH. `args` become $1 and
 * so on. Resolves to its trimmed output, and rejects if it fails. */
export async function host(script, ...args) {
  const words = ['-ec', `cd "$0"; PATH=$PWD/build:$PATH; ${script}`, process.env.PROJECT, ...args.map(String)]
  const { stdout } = await promisify(execFile)('bash', words, { maxBuffer: 64 << 20 })
  return stdout.trim()
}

export const startServer = (...flags) => host('tests/e2b/server.sh start "$@"', ...flags)
export const stopServer = (signal = 'TERM') => host('tests/e2b/server.sh stop "$1"', signal)

/** Makes an API key. The profiles are those of policy.json. */
export const newKey = (tenant, profile = 'agent') => host('runcage key create --tenant "$1" --profile "$2"', tenant, profile)

/** API keys, each of a tenant of the same name. `main` is also in E2B_API_KEY. `tight` and `granted` have the profiles
 * of those names. */
export const keys = {}

export async function setUpServer() {
  await host('tests/e2b/server.sh prepare')
  for (const [tenant, profile] of Object.entries({ main: 'agent', other: 'agent', tight: 'tight', granted: 'granted' }))
    keys[tenant] = await newKey(tenant, profile)
  process.env.E2B_API_KEY = keys.main
  await startServer()
}

/** Resolves to the first truthy value of `condition`. */
export async function eventually(condition) {
  for (const deadline = Date.now() + PATIENCE_MS; Date.now() < deadline; await sleep(20)) {
    const value = await condition()
    if (value) return value
  }
  throw new Error(`never came true: ${condition}`)
}
