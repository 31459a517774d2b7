// The OpenAI Agents SDK, with its E2B extension and a scripted model, repairs a repository and runs its tests.
import { assert, test } from './harness.mjs'

const SOURCE = 'def add(a, b):\n    return a - b\n'
const TESTS = `import unittest
from calculator import add

class Sums(unittest.TestCase):
    def test_add(self):
        self.assertEqual(add(2, 3), 5)
`
const DIFF = '@@\n def add(a, b):\n-    return a - b\n+    return a + b\n'

test('the OpenAI Agents SDK edits a repository and runs its tests', async (sdk) => {
  // These take long to load, which a run of other tests should not pay for.
  const { Runner } = await import('@openai/agents')
  const { Manifest, SandboxAgent, filesystem, shell } = await import('@openai/agents/sandbox')
  const { ScriptedModel, assistantMessage, functionCall } = await import('@openai/agents/testing')
  const { E2BSandboxClient } = await import('@openai/agents-extensions/sandbox/e2b')

  const exec = (callId, cmd) => [functionCall('exec_command', { cmd }, { callId })]
  const operation = { type: 'update_file', path: 'calculator.py', diff: DIFF }
  const model = new ScriptedModel([
    exec('commit', 'git init -q && git add . && git -c user.name=a -c user.email=a@example.org commit -qm first'),
    exec('failing', 'python3 -B -m unittest'),
    [{ type: 'apply_patch_call', callId: 'patch', status: 'completed', operation }],
    exec('passing', 'python3 -B -m unittest'),
    exec('diff', 'git diff --numstat'),
    [assistantMessage('Repaired.')],
  ])
  const entries = { 'calculator.py': { type: 'file', content: SOURCE }, 'test_calculator.py': { type: 'file', content: TESTS } }
  const agent = new SandboxAgent({ name: 'Mender', model, capabilities: [shell(), filesystem()], defaultManifest: new Manifest({ entries }) })
  const metadata = { framework: 'openai-agents' }

  const result = await new Runner({ tracingDisabled: true }).run(agent, 'Make the tests pass.', {
    sandbox: { client: new E2BSandboxClient({ metadata }) },
  })

  const outputs = result.newItems.filter(({ type }) => type === 'tool_call_output_item').map(({ output }) => String(output))
  model.assertComplete()
  assert.equal(result.finalOutput, 'Repaired.')
  assert.match(outputs[0], /exited with code 0/)
  assert.match(outputs[1], /exited with code 1.*AssertionError: -1 != 5/s)
  assert.match(outputs[3], /exited with code 0.*Ran 1 test.*OK/s)
  assert.match(outputs[4], /1\t1\tcalculator\.py/)
  assert.deepEqual(await sdk.Sandbox.list({ query: { metadata } }).nextItems(), [])
})
