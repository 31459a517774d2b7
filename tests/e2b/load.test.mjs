// Many clients in many sandboxes. `make test-all` runs this with 100 clients, 200 sandboxes and 20,000 commands.
import { BACKEND, assert, eventually, host, newKey, test } from './harness.mjs'

const CLIENTS = Number(process.env.LOAD_CLIENTS || 8)
const SANDBOXES = Number(process.env.LOAD_SANDBOXES || 2)
const COMMANDS = Number(process.env.LOAD_COMMANDS || 60)
const ROUNDS = 4

// What each process may gain after the first round. A warden keeps its last 64 commands for Connect, and the api
// program gets stacks and heaps for threads that had not yet run at the same time.
const SLACK_KIB = { api: 4096 + 128 * CLIENTS, launcher: 512, wardens: 256, agents: 256 }

const MEASURE = `
  report() { kind=$1; shift; for pid; do
    echo "$kind $(awk '/^RssAnon/ {print $2}' /proc/$pid/status) $(find /proc/$pid/fd -mindepth 1 2>/dev/null | wc -l)"
  done; }
  launcher=$(tests/e2b/server.sh pid)
  wardens=$(for id; do cat /run/runcage/$id/state.json; done | jq .warden.pid)
  report launcher $launcher
  report api $(pgrep -P $launcher -x runcage-api)
  report wardens $wardens
  report agents $(pgrep -P $(echo $wardens | tr ' ' ,) -x runcage-agent)`

/** For each kind of process: how many there are, and their anonymous memory and descriptors together. */
async function measure(sandboxes) {
  const totals = {}
  for (const line of (await host(MEASURE, ...sandboxes.map(({ sandboxId }) => sandboxId))).split('\n')) {
    const [kind, kib, descriptors] = line.split(' ')
    const total = (totals[kind] ??= { count: 0, kib: 0, descriptors: 0 })
    total.count++
    total.kib += Number(kib)
    total.descriptors += Number(descriptors)
  }
  return totals
}

/** Calls `work` with each number below `count`, from all clients at once. */
function share(count, work) {
  let next = 0
  const client = async () => {
    while (next < count) await work(next++)
  }
  return Promise.all(Array.from({ length: CLIENTS }, client))
}

test(
  `${CLIENTS} clients in ${SANDBOXES} sandboxes run ${COMMANDS} commands with no error and flat memory`,
  async (sdk, context) => {
    const options = { apiKey: await newKey('load', 'load'), timeoutMs: 3_600_000, requestTimeoutMs: 600_000 }
    const sandboxes = []
    await share(SANDBOXES, async () => sandboxes.push(await sdk.create(options)))

    const rounds = []
    while (rounds.length < ROUNDS) {
      await share(COMMANDS / ROUNDS, async (number) => {
        const { stdout } = await sandboxes[number % SANDBOXES].commands.run(`echo ${number}`)
        assert.equal(stdout, `${number}\n`)
      })
      rounds.push(await measure(sandboxes))
    }

    const [first, last] = [rounds[0], rounds.at(-1)]
    assert.equal(last.wardens.count, SANDBOXES)
    // Under gVisor the agent is no process of the host's.
    if (BACKEND === 'native') assert.equal(last.agents.count, SANDBOXES)
    for (const [kind, { count, kib }] of Object.entries(last)) {
      context.diagnostic(`${count} ${kind}, KiB after each round: ${rounds.map((round) => round[kind].kib).join(' ')}`)
      assert.ok(kib - first[kind].kib <= count * SLACK_KIB[kind], `${kind} grew from ${first[kind].kib} KiB to ${kib} KiB`)
    }
    await eventually(async () => (await measure(sandboxes)).wardens.descriptors <= first.wardens.descriptors)
  },
  { timeout: 600_000 + 200 * COMMANDS },
)
