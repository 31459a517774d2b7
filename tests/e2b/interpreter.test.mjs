// E2B's code interpreter, through its unmodified package.
import { createHash } from 'node:crypto'
import { readFileSync } from 'node:fs'
import { Sandbox } from '@e2b/code-interpreter'
import { AUDIT, assert, eventually, host, http, keys, newKey, startServer, stopServer, test } from './harness.mjs'

const LANGUAGES = ['python', 'javascript', 'bash']
const SECRET = 'made-up-granted-secret'

const shared = async (sdk) => Sandbox.connect((await sdk.shared()).sandboxId, { apiKey: keys.main })
const stdout = (execution) => execution.logs.stdout.join('')
const decoded = (base64) => Buffer.from(base64, 'base64').toString('latin1')

async function withProfile(sdk, profile) {
  const apiKey = await newKey(`cells-${profile}`, profile)
  return Sandbox.connect((await sdk.create({ apiKey })).sandboxId, { apiKey })
}

/** Runs a cell that has to succeed. */
async function run(sandbox, code, options) {
  const execution = await sandbox.runCode(code, options)
  assert.equal(execution.error, undefined, `${code}\n${execution.error?.traceback}\n${execution.logs.stderr}`)
  return execution
}

const remember = (sandbox, language) => run(sandbox, 'kept=41', { language })

/** The context still has what `remember` gave it, and nothing of an earlier cell shows in this one. */
async function assertUndisturbed(sandbox, language) {
  const code = { python: 'print(kept + 1)', javascript: 'console.log(kept + 1)', bash: 'echo $((kept + 1))' }[language]
  const { logs, results } = await run(sandbox, code, { language })
  assert.deepEqual([logs.stdout.join(''), logs.stderr, results], ['42\n', [], []])
}

function toInterpreter(sandbox, method, path, headers, body) {
  const address = { 'E2b-Sandbox-Id': sandbox.sandboxId, 'E2b-Sandbox-Port': '49999' }
  return http(method, path, { headers: { ...address, ...headers }, body: body && JSON.stringify(body) })
}

/** Runs a cell until the first event of that type. */
async function hangUpAt(type, sandbox, cell) {
  const response = await fetch(`${process.env.E2B_SANDBOX_URL}/execute`, {
    method: 'POST',
    headers: { 'E2b-Sandbox-Id': sandbox.sandboxId, 'E2b-Sandbox-Port': '49999', 'X-Access-Token': sandbox.envdAccessToken },
    body: JSON.stringify(cell),
  })
  let heard = ''
  for await (const piece of response.body) {
    heard += Buffer.from(piece)
    if (heard.includes(`"${type}"`)) return
  }
  assert.fail(`no ${type} in ${heard}`)
}

test('a Python cell keeps state, and gives its output and last expression', async (sdk) => {
  const sandbox = await shared(sdk)
  const first = await run(sandbox, 'import ctypes, os, sys\nx = 1')
  const second = await run(sandbox, `print("a", end=""); os.system("printf b"); ctypes.CDLL(None).puts(b"c")
print("é", file=sys.stderr); os.write(1, b"\\xff\\0")
x + 1`)
  assert.deepEqual([first.results, second.text, second.executionCount], [[], '2', first.executionCount + 1])
  assert.deepEqual([stdout(second), second.logs.stderr.join('')], ['abc\n\ufffd\0', 'é\n'])
  assert.equal((await run(sandbox, 'os.getcwd()')).text, '/home/user')
  assert.equal((await run(sandbox, '"é", x; # quiet')).text, undefined)
  assert.equal((await run(sandbox, 'x # loud;')).text, '1')
  await run(sandbox, 'from __future__ import annotations')
  await run(sandbox, 'def annotated(value: Undefined): pass')
  assert.equal((await run(sandbox, '')).text, undefined)
  assert.equal((await run(sandbox, `len("${'é'.repeat(500_000)}")`)).text, '500000')
  assert.equal((await run(sandbox, 'import asyncio\ny = await asyncio.sleep(0, 5)\nawait asyncio.sleep(0, y)')).text, '5')
  assert.equal((await run(sandbox, 'asyncio.run(asyncio.sleep(0, 6))')).text, '6')
  assert.equal((await run(sandbox, '"IPython" in sys.modules')).text, 'False')
})

test("an error's traceback shows the cell's lines and none of the kernel's", async (sdk) => {
  const sandbox = await shared(sdk)
  await run(sandbox, 'def divide():\n    return 1 / 0')
  const { error } = await sandbox.runCode('await __import__("asyncio").sleep(0)\ndivide()')
  assert.deepEqual([error.name, error.value], ['ZeroDivisionError', 'division by zero'])
  assert.match(error.traceback, /<cell \d+>", line 2, in <module>\n +divide\(\)\n[^]*return 1 \/ 0/)
  assert.doesNotMatch(error.traceback, /runcage|asyncio/)
  const mistake = (await sandbox.runCode('x = (')).error
  assert.equal(mistake.name, 'SyntaxError')
  assert.doesNotMatch(mistake.traceback, /runcage|ast\.py/)
  assert.match((await sandbox.runCode('input("name?")')).error.value, /no standard input/)
})

test('every type of result arrives', async (sdk) => {
  const sandbox = await shared(sdk)
  const [all] = (await run(sandbox, `class All:
    def __repr__(self): return "plain"
    def _repr_html_(self): return '<b class="x">\\n</b>'
    def _repr_markdown_(self): return "# m"
    def _repr_svg_(self): return "<svg/>"
    def _repr_latex_(self): return r"$\\pi$"
    def _repr_javascript_(self): return "f()"
    def _repr_png_(self): return b"\\xff-\\xff\\n\\0", {}
    def _repr_jpeg_(self): return "/9j/"
    def _repr_pdf_(self): return b"%PDF"
    def _repr_json_(self): return {"a\\"": [1, 2.5, None, float("nan"), "\\n\\\\é"]}
    def _repr_mimebundle_(self, **_): return {"application/x-own": {"b": True}}
All()`)).results
  assert.deepEqual(
    [all.isMainResult, all.text, all.html, all.markdown, all.svg, all.latex, all.javascript],
    [true, 'plain', '<b class="x">\n</b>', '# m', '<svg/>', '$\\pi$', 'f()'],
  )
  assert.deepEqual([decoded(all.png), all.jpeg, decoded(all.pdf)], ['\xff-\xff\n\0', '/9j/', '%PDF'])
  assert.deepEqual([all.json, all.raw.extra], [{ 'a"': [1, 2.5, null, null, '\n\\é'] }, { 'application/x-own': { b: true } }])

  const [picture, table] = (await run(sandbox, `import pandas, PIL.Image
display(PIL.Image.new("RGB", (2, 2)))
pandas.DataFrame({"n": [1.5, None], "day": pandas.to_datetime(["2024-01-02", None])})`)).results
  assert.deepEqual([picture.isMainResult, decoded(picture.png).slice(1, 4)], [false, 'PNG'])
  assert.deepEqual(table.data, { n: [1.5, null], day: ['2024-01-02T00:00:00', null] })
  assert.match(table.html, /<table/)
  assert.deepEqual((await run(sandbox, '{"k": [1]}')).results[0].json, { k: [1] })
})

test('the results of forked processes do not run into each other', async (sdk) => {
  const { results } = await run(await shared(sdk), `import multiprocessing
def show(letter): display(letter * 300_000)
with multiprocessing.Pool(4) as pool: pool.map(show, "abcd")`)
  assert.deepEqual(results.map(({ text }) => text === text[0].repeat(300_000) && text[0]).sort(), [...'abcd'])
})

test('figures come as images, with the data of their charts', async (sdk) => {
  const { results } = await run(await shared(sdk), `import datetime, pandas, matplotlib.pyplot as plt
plt.plot([1, 2], [3, 4], label="up"); plt.axhline(3); plt.title("One"); plt.xlabel("Time (s)"); plt.show()
figure, axes = plt.subplots(2, 3); axes = axes.flat; figure.suptitle("Many")
axes[0].scatter([datetime.date(2024, 1, 2)], ["b"])
axes[1].bar(["a", "b"], [5, 6], label="g")
axes[2].pie([1, 3], labels=["x", "y"])
axes[3].boxplot([[1, 2, 3, 4, 5, 6, 7, 8, 50]]); axes[3].set_xticks([1], ["p"])
axes[4].barh(["h"], [7])
pandas.Series([8], pandas.date_range("2024-03-04", periods=1)).plot(ax=axes[5]); plt.figure().gca();`)
  assert.deepEqual(results.map((result) => decoded(result.png).slice(1, 4)), ['PNG', 'PNG', 'PNG'])

  const [line, many, empty] = results.map((result) => result.chart)
  assert.deepEqual([line.type, line.title, line.x_label, line.x_unit, line.x_scale], ['line', 'One', 'Time (s)', 's', 'linear'])
  assert.deepEqual(line.elements, [{ label: 'up', points: [[1, 3], [2, 4]] }])
  assert.equal(line.x_ticks.length, line.x_tick_labels.length)
  assert.deepEqual([many.type, many.title], ['superchart', 'Many'])
  assert.deepEqual(many.elements.map(({ type, elements }) => [type, elements]), [
    ['scatter', [{ label: 'Group 0', points: [['2024-01-02T00:00:00+00:00', 'b']] }]],
    ['bar', [{ label: 'a', group: 'g', value: 5 }, { label: 'b', group: 'g', value: 6 }]],
    ['pie', [{ label: 'x', angle: 90, radius: 1 }, { label: 'y', angle: 270, radius: 1 }]],
    ['box_and_whisker', [{ label: 'p', min: 1, first_quartile: 3, median: 5, third_quartile: 7, max: 8, outliers: [50] }]],
    ['bar', [{ label: 'h', group: 'Group 0', value: 7 }]],
    ['line', [{ label: 'Line 0', points: [['2024-03-04T00:00:00', 8]] }]],
  ])
  assert.equal(empty.type, 'unknown')
})

test("IPython's syntax and displays work", async (sdk) => {
  const sandbox = await shared(sdk)
  assert.equal(stdout(await run(sandbox, 'word = "hi"\n!echo {word}\n%matplotlib inline')), 'hi\n')
  assert.equal((await run(sandbox, 'lines = !echo one\nlines[0]')).text, 'one')
  assert.equal(stdout(await run(sandbox, '%%writefile /tmp/magic.py\ntext')), 'Writing /tmp/magic.py\n')
  assert.equal((await sandbox.runCode('exit(2)')).error.name, 'SystemExit')
  for (const magic of ['%%time', '%%capture'])
    assert.equal((await sandbox.runCode(`${magic}\n1 / 0`)).error?.name, 'ZeroDivisionError', magic)
  assert.equal((await sandbox.runCode('%run -i /tmp/magic.py')).error?.name, 'NameError')
  const { results } = await run(sandbox, 'from IPython.display import *\ndisplay(Markdown("*m*"))\nHTML("<i>")')
  assert.deepEqual([results[0].markdown, results[1].html], ['*m*', '<i>'])
})

test('JavaScript keeps state, awaits, imports and declares again', async (sdk) => {
  const sandbox = await shared(sdk)
  const js = (code) => run(sandbox, code, { language: 'js' })
  await js('const a = 1, { b } = { b: 2 }\nlet c\nclass K { v = sum() }\nfunction sum() { return a + b }')
  assert.equal((await js('const a = await Promise.resolve(10)\nfor (var i of [1, 2]) c = i\nnew K().v + c + i')).text, '16')
  assert.deepEqual((await js('{ a }')).results[0].json, { a: 10 })
  assert.equal((await js('"use strict"; typeof (function () { return this })()')).text, 'undefined')
  const imported = await js(`import path, { join } from 'node:path'
const { sep } = await import('path');
[join('a', 'b'), path.sep, sep, typeof require('fs').readFileSync]`)
  assert.deepEqual(imported.results[0].json, ['a/b', '/', '/', 'function'])
  const printed = await js(`console.log('a'); require('child_process').execSync('echo b', { stdio: 'inherit' }); console.error('c')
display({ 'text/html': '<p>"</p>', 'image/png': Buffer.from([255, 10]) }, { raw: true })`)
  assert.deepEqual([stdout(printed), printed.logs.stderr], ['a\nb\n', ['c\n']])
  assert.deepEqual([printed.results[0].html, printed.results[0].png], ['<p>"</p>', '/wo='])

  const { error } = await sandbox.runCode('\nnull.x', { language: 'js' })
  assert.equal(error.name, 'TypeError')
  assert.match(error.traceback, /<cell \d+>:2\)?\n +null\.x$/)
  assert.equal((await sandbox.runCode('let let', { language: 'js' })).error.name, 'SyntaxError')
})

test("JavaScript may reuse Node's global names, and says what a cell has missed", async (sdk) => {
  const sandbox = await shared(sdk)
  const context = await sandbox.createCodeContext({ language: 'js' })
  const js = (code) => run(sandbox, code, { context })
  await js('function process() {}\nclass Promise {}\nconst Buffer = 1, JSON = 2, crypto = require("crypto")')
  assert.deepEqual((await js('[typeof crypto.createHash, Buffer + JSON]')).results[0].json, ['function', 3])
  const { error } = await sandbox.runCode('throw new Error("outer", { cause: new RangeError("inner") })', { context })
  assert.match(error.traceback, /Caused by: RangeError: inner/)

  const early = await js(`const fs = require('fs'), timer = setInterval(() => {
  if (!fs.existsSync('/tmp/throw')) return
  clearInterval(timer); fs.unlinkSync('/tmp/throw'); throw new Error('late')
}, 5)`)
  assert.match(early.logs.stderr.join(''), /ended before its timers/)
  await sandbox.commands.run('touch /tmp/throw; while [ -e /tmp/throw ]; do sleep 0.01; done')
  assert.match((await js('1')).logs.stderr.join(''), /thrown since the last cell:\nError: late/)
  assert.deepEqual((await js('await fs.promises.readFile("/dev/null"); await require("timers/promises").setTimeout(1)')).logs.stderr, [])
  await sandbox.removeCodeContext(context)
})

test('bash keeps its variables, functions and directory', async (sdk) => {
  const sandbox = await shared(sdk)
  const bash = (code) => sandbox.runCode(code, { language: 'bash' })
  await bash('declare -A map=([k]=v); greet() { echo "hi $1"; }; cd /tmp')
  assert.equal(stdout(await bash('greet "${map[k]}"; pwd; cat')), 'hi v\n/tmp\n')
  const failed = await bash('set -e; echo one; (exit 3); echo two')
  assert.deepEqual([stdout(failed), failed.error.name, failed.error.value], ['one\n', 'ExitStatus', '3'])
  assert.equal(stdout(await bash('false; greet again')), 'hi again\n')
})

test('variables last for one cell, and callbacks come while it runs', async (sdk) => {
  const sandbox = await shared(sdk)
  const show = { python: 'print(__import__("os").getenv("V", "none"))', javascript: 'console.log(process.env.V ?? "none")', bash: 'echo "${V-none}"' }
  for (const language of LANGUAGES) {
    assert.equal(stdout(await run(sandbox, show[language], { language, envs: { V: "a='b'\n$c" } })), "a='b'\n$c\n")
    assert.equal(stdout(await run(sandbox, show[language], { language })), 'none\n')
  }

  const heard = []
  await sandbox.runCode(`import os, sys, time
print("waiting")
while not os.path.exists("/tmp/heard"): time.sleep(0.01)
print("warned", file=sys.stderr); display(7); raise KeyError`, {
    onStdout: ({ line, timestamp }) => heard.push(line.trim(), typeof timestamp) && sandbox.files.write('/tmp/heard', ''),
    onStderr: ({ line }) => heard.push(line.trim()),
    onResult: ({ text }) => heard.push(text),
    onError: ({ name }) => heard.push(name),
  })
  assert.deepEqual([...new Set(heard)].filter(Boolean).sort(), ['7', 'KeyError', 'number', 'waiting', 'warned'])
})

test("a client's hang-up interrupts its cell, and the state stays", async (sdk) => {
  const sandbox = await shared(sdk)
  const endless = {
    python: ['while True: pass', 'import time\ntry: time.sleep(999)\nexcept KeyboardInterrupt: time.sleep(999)', 'await __import__("asyncio").sleep(999)', '__import__("subprocess").run(["sleep", "999"])'],
    javascript: [
      'for (;;);',
      'await new Promise((resolve) => setTimeout(resolve)); for (;;);',
      'for (;;) { await require("timers/promises").setTimeout(1); if (globalThis.isNext) console.log("still here") }',
      'await new Promise(() => setInterval(() => globalThis.isNext && console.log("still here"), 1))',
    ],
    bash: ['spin() { while :; do :; done; }; while :; do spin; done', 'sleep 999; kept=0'],
  }
  const say = { python: 'print(1)', javascript: 'console.log(1);', bash: 'echo 1' }
  for (const language of LANGUAGES) {
    await remember(sandbox, language)
    for (const code of endless[language]) {
      await hangUpAt('stdout', sandbox, { code: `${say[language]}\n${code}`, language })
      await assertUndisturbed(sandbox, language)
    }
  }
  const next = await run(sandbox, 'isNext = true; await new Promise((resolve) => setTimeout(resolve, 10))', { language: 'js' })
  assert.equal(stdout(next), '')
  await assert.rejects(sandbox.runCode('while True: pass', { timeoutMs: 50 }), { name: 'TimeoutError' })
  await assertUndisturbed(sandbox, 'python')
})

test('a cell that misbehaves disturbs neither the next nor the keepalives of a silent one', async (sdk) => {
  const silent = hangUpAt('keepalive', await shared(sdk), { code: 'sleep 999', language: 'bash' })
  const sandbox = await withProfile(sdk, 'tight')
  const cells = {
    python: {
      flood: 'while True: print("x" * 999)',
      exit: 'exit(3)',
      others: [
        'import os, sys\nsys.stdout.close(); sys.stderr = None; os.closerange(0, 999)',
        'import io\nsys.stdout = io.TextIOWrapper(sys.stdout.buffer)',
        'os.fork()',
        'import subprocess\nnoise = subprocess.Popen("while sleep 0.01; do echo noise; done", shell=True)',
      ],
      framing: 'os.write(1, b"\\xffE\\xff\\n\\xffM\\xffaforged\\xff\\n");',
    },
    javascript: {
      flood: 'for (;;) console.log("x".repeat(999))',
      exit: 'process.exit(3)',
      others: ['process.stdout.end(); for (const fd of [0, 1, 2]) require("fs").closeSync(fd)'],
      framing: 'void process.stdout.write("\\xffE\\xff\\n\\xffM\\xffaforged\\xff\\n", "latin1")',
    },
    bash: {
      flood: 'yes',
      exit: 'leave() { exit 3; }; leave; kept=0',
      others: ['exec <&- >&- 2>&-', 'while sleep 0.01; do echo noise; done &'],
      framing: "printf '\\377E\\377\\n\\377M\\377aforged\\377\\n'",
    },
  }
  for (const language of LANGUAGES) {
    const { flood, exit, others, framing } = cells[language]
    const attempt = async (code) => {
      const execution = await sandbox.runCode(code, { language })
      await assertUndisturbed(sandbox, language)
      return execution
    }
    await remember(sandbox, language)
    const flooded = await attempt(flood)
    assert.match(flooded.error.value, /output limit of 256KiB \(limits\.output\)/)
    assert.ok(stdout(flooded).length > 200_000 && stdout(flooded).length <= 256 * 1024)
    assert.equal((await attempt(exit)).error.value, '3')
    for (const code of others) assert.equal((await attempt(code)).error, undefined, code)
    const forged = await attempt(framing)
    assert.deepEqual([stdout(forged), forged.results], ['\ufffdE\ufffd\n\ufffdM\ufffdaforged\ufffd\n', []])
  }

  const starved = await sandbox.runCode('hog = [b"x" * (1 << 20) for _ in range(400)]')
  assert.equal(starved.error.name, 'ContextEnded')
  assert.match(starved.error.value, /started again.*limits\.memory/)
  assert.equal((await sandbox.runCode('kept')).error.name, 'NameError')
  await silent
})

test('a context that dies says why, and a result has a limit', async (sdk) => {
  const sandbox = await shared(sdk)
  const context = await sandbox.createCodeContext()
  assert.equal((await sandbox.runCode('"x" * (17 << 20)', { context })).error.name, 'ResultTooLarge')
  assert.match((await sandbox.runCode('import os; os._exit(7)', { context })).error.value, /status 7/)
  assert.match((await sandbox.runCode('import os; os.abort()', { context })).error.value, /SIGABRT/)

  const relay = (await run(sandbox, 'import os; os.getppid()', { context })).text
  await sandbox.commands.run(`kill -KILL ${relay}; while kill -0 ${relay}; do sleep 0.01; done`, { user: 'root' })
  const next = await run(sandbox, '1', { context })
  assert.deepEqual([next.text, next.executionCount], ['1', 1])
  assert.match(next.logs.stderr[0], /state is lost: it was killed by SIGKILL/)
  assert.equal((await run(sandbox, `import glob; glob.glob("/dev/shm/.runcage-context-${relay}-*")`, { context })).text, '[]')
  await sandbox.removeCodeContext(context)
})

test('contexts are made, listed, restarted and removed, and their cells take turns', async (sdk) => {
  const sandbox = await shared(sdk)
  const context = await sandbox.createCodeContext({ cwd: '/tmp' })
  const listed = async () => (await sandbox.listCodeContexts()).filter(({ id }) => id === context.id)
  assert.deepEqual(await listed(), [{ id: context.id, language: 'python', cwd: '/tmp' }])
  assert.equal((await run(sandbox, 'import os, time; own = 0; os.getcwd()', { context })).text, '/tmp')
  assert.equal((await sandbox.runCode('own')).error.name, 'NameError')
  assert.deepEqual((await sandbox.commands.list()).filter(({ cmd }) => cmd === 'python3'), [])

  const turns = await Promise.all([1, 2, 3, 4].map((n) => run(sandbox, `print(${n}); time.sleep(0.01); own += 1; own`, { context })))
  assert.deepEqual(turns.map(stdout), ['1\n', '2\n', '3\n', '4\n'])
  assert.deepEqual(turns.map(({ text }) => text).sort(), ['1', '2', '3', '4'])

  const onStdout = ({ line }) => line.includes('1') && sandbox.restartCodeContext(context)
  assert.match((await sandbox.runCode('print(1); time.sleep(999)', { context, onStdout })).error.value, /it was restarted/)
  assert.equal((await sandbox.runCode('own', { context })).error.name, 'NameError')

  await sandbox.removeCodeContext(context)
  assert.deepEqual(await listed(), [])
  for (const call of [() => sandbox.runCode('1', { context }), () => sandbox.restartCodeContext(context), () => sandbox.removeCodeContext(context)])
    await assert.rejects(call, { name: 'NotFoundError' })
  await assert.rejects(sandbox.runCode('1', { language: 'r' }), /400.*no contexts for "r"/)
  await assert.rejects(sandbox.createCodeContext({ cwd: '/missing' }), /400.*\/missing/)
})

test('the traffic token manages contexts, and only the access token runs code', async (sdk) => {
  const sandbox = await shared(sdk)
  const traffic = { 'E2B-Traffic-Access-Token': sandbox.trafficAccessToken }
  const access = { 'X-Access-Token': sandbox.envdAccessToken }
  const status = async (...call) => (await toInterpreter(sandbox, ...call)).status
  const cell = { code: '1', context_id: null, language: null, env_vars: null }

  assert.deepEqual([await status('GET', '/contexts', {}), await status('GET', '/contexts', traffic)], [401, 200])
  assert.deepEqual([await status('POST', '/execute', traffic, cell), await status('POST', '/execute', access, cell)], [401, 200])
  assert.equal(await status('POST', '/execute', { 'X-Access-Token': sandbox.trafficAccessToken }, cell), 401)
  assert.equal(await status('POST', '/execute', access, { code: '1', context_id: 'python', language: 'python' }), 400)
  const byName = await http('POST', '/execute', { headers: { Host: `49999-${sandbox.sandboxId}.sandbox.test`, ...access }, body: '{"code": "6 * 7"}' })
  assert.match(byName.text, /"text":"42"/)
})

test('a granted secret stays out of results, and each cell is in the audit log', async (sdk) => {
  const sandbox = await withProfile(sdk, 'granted')
  const code = `import os
secret = os.environ["TOKEN"]
print(secret, len(secret))
display({"image/png": b"<" + secret.encode() + b">", "application/json": {secret: [secret]}}, raw=True)
raise ValueError(secret)`
  const execution = await sandbox.runCode(code)
  const [{ png, json }] = execution.results
  assert.match(stdout(execution), new RegExp(` ${SECRET.length}\n`))
  assert.match(decoded(png), /^<.+>$/)
  assert.equal(Object.keys(json).length, 1)
  assert.ok(!(JSON.stringify(execution) + decoded(png)).includes(SECRET))

  const denied = await sandbox.runCode('import socket; socket.getaddrinfo("other.test", 443)')
  assert.match(denied.error.traceback, /the network policy denied other\.test/)

  const hash = createHash('sha256').update(code).digest('hex')
  const records = readFileSync(AUDIT, 'utf8').trim().split('\n').map((line) => JSON.parse(line))
  const [cell] = records.filter((record) => record.event === 'cell' && record.codeSha256 === hash)
  assert.equal(records.find((record) => record.event === 'exec' && record.exec === cell.exec).program, 'python3')
  await host('runcage audit verify')
})

test('a context outlives a restart of the server', async (sdk) => {
  await remember(await shared(sdk), 'python')
  await stopServer()
  await startServer()
  await assertUndisturbed(await eventually(() => shared(sdk).catch(() => null)), 'python')
})
