// /files and the Filesystem service, apart from watches.
import { createHash, randomBytes, randomUUID } from 'node:crypto'
import { once } from 'node:events'
import { readFileSync, writeFileSync } from 'node:fs'
import { request } from 'node:http'
import { gzipSync } from 'node:zlib'
import { AUDIT, PATIENCE_MS, SERVER_URL, addressing, assert, envd, eventually, host, http, keys, sdkTest, test, unary } from './harness.mjs'

const BIG_FILE_BYTES = Number(process.env.BIG_FILE_BYTES || 24 << 20)
const MAX_GROWTH_KIB = 8 << 10
const OCTETS = { 'Content-Type': 'application/octet-stream' }
const FORM = { 'Content-Type': 'multipart/form-data; boundary=B' }

const fresh = () => `/home/user/${randomUUID()}`
const output = async (sandbox, command, options) => (await sandbox.commands.run(command, options)).stdout.trim()
const upload = (sandbox, path, body, headers) => envd(sandbox, 'POST', `/files?path=${path}`, { headers: { ...OCTETS, ...headers }, body })
const part = (disposition, content) => `--B\r\nContent-Disposition: form-data; ${disposition}\r\n\r\n${content}\r\n`
const pathOf = (link) => link.slice(new URL(link).origin.length)

sdkTest('a file is written with its parents, read in every format, and overwritten', async (sdk) => {
  const sandbox = await sdk.shared()
  const name = `${randomUUID()}/a b+ü%41&.bin`
  const bytes = randomBytes(700_000)

  const written = await sandbox.files.write(name, new Blob([bytes]))
  assert.deepEqual([written.name, written.type, written.path], ['a b+ü%41&.bin', 'file', `/home/user/${name}`])
  assert.deepEqual(Buffer.from(await sandbox.files.read(`~/${name}`, { format: 'bytes' })), bytes)
  assert.deepEqual(Buffer.concat(await Array.fromAsync(await sandbox.files.read(name, { format: 'stream' }))), bytes)
  assert.equal((await sandbox.files.getInfo(name.split('/')[0])).owner, 'user')

  await sandbox.files.write(name, '')
  assert.equal(await sandbox.files.read(name), '')
  assert.equal((await sandbox.files.write(name, 'text', { user: 'root' })).path, `/root/${name}`)
  assert.equal((await sandbox.files.getInfo(name, { user: 'root' })).owner, 'root')

  await assert.rejects(sandbox.files.read(fresh()), sdk.NotFoundError)
  await assert.rejects(sandbox.files.read('/home'), sdk.InvalidArgumentError)
  await assert.rejects(sandbox.files.write('/home', 'text'), sdk.InvalidArgumentError)
  await assert.rejects(sandbox.files.read('/etc/passwd', { user: 'stranger' }), sdk.AuthenticationError)
})

sdkTest('one request writes several files, empty and oddly named ones too', async (sdk) => {
  const sandbox = await sdk.shared()
  const top = fresh()
  const files = Object.entries({ empty: '', 'also empty': '', 'say "ü"': 'a\r\n--', 'back\\slash; name=x': 'b', 'deep/er': 'c' }).map(
    ([name, data]) => ({ path: `${top}/${name}`, data }),
  )

  const written = await sandbox.files.write(files)
  assert.deepEqual(written.map(({ path }) => path), files.map(({ path }) => path))
  for (const { path, data } of files) assert.equal(await sandbox.files.read(path), data)
})

test('an upload may be gzip, and replaces the metadata', async (sdk) => {
  const sandbox = await sdk.shared()
  const path = fresh()
  const text = 'compressible '.repeat(50_000)

  const written = await sandbox.files.write(path, text, { gzip: true, metadata: { Author: 'a=b', none: '' } })
  assert.deepEqual(written.metadata, { author: 'a=b', none: '' })
  await output(sandbox, `mv ${path} ${path}.moved`)
  assert.deepEqual((await sandbox.files.rename(`${path}.moved`, path)).metadata, written.metadata)
  assert.deepEqual((await sandbox.files.getInfo(path)).metadata, written.metadata)
  assert.equal(await sandbox.files.read(path, { gzip: true }), text)

  const twoMembers = Buffer.concat([gzipSync('one '), gzipSync('two')])
  assert.equal((await upload(sandbox, path, twoMembers, { 'Content-Encoding': 'gzip' })).status, 200)
  assert.equal(await sandbox.files.read(path), 'one two')
  assert.equal((await sandbox.files.getInfo(path)).metadata, undefined)
})

sdkTest('directories are made, listed, moved and removed', async (sdk) => {
  const sandbox = await sdk.shared()
  const top = fresh()
  const names = async (path, depth) => (await sandbox.files.list(path, { depth })).map((entry) => entry.path.slice(path.length + 1))

  assert.equal(await sandbox.files.makeDir(`${top}/b/c`), true)
  assert.equal(await sandbox.files.makeDir(`${top}/b`), false)
  await output(sandbox, 'printf 12345 >b/file; chmod 640 b/file; touch -d @1000000000.5 b/file; ln -s b link; ln -s none a; mkfifo fifo', { cwd: top })
  assert.deepEqual(await names(top), ['a', 'b', 'fifo', 'link'])
  assert.deepEqual(await names(top, 2), ['a', 'b', 'b/c', 'b/file', 'fifo', 'link'])
  assert.deepEqual(await names(`${top}/link`), ['c', 'file'])

  const { name, type, size, mode, permissions, owner, group, modifiedTime } = await sandbox.files.getInfo(`${top}/b/file`)
  assert.deepEqual(
    [name, type, size, mode, permissions, owner, group, modifiedTime.getTime()],
    ['file', 'file', 5, 0o640, '-rw-r-----', 'user', 'user', 1000000000500],
  )
  assert.equal((await sandbox.files.getInfo(`${top}/link`)).symlinkTarget, `${top}/b`)
  await assert.rejects(sandbox.files.makeDir(`${top}/b/file`), sdk.InvalidArgumentError)
  await assert.rejects(sandbox.files.list(`${top}/b/file`), sdk.InvalidArgumentError)
  await assert.rejects(sandbox.files.list(`${top}/none`), sdk.NotFoundError)
  assert.equal(await sandbox.files.exists(`${top}/b/file/below`), false)

  assert.equal((await sandbox.files.rename(`${top}/b/c`, `${top}/new/d`)).path, `${top}/new/d`)
  await assert.rejects(sandbox.files.rename(`${top}/b/c`, `${top}/e`), sdk.NotFoundError)
  await sandbox.files.remove(`${top}/link`)
  assert.equal(await sandbox.files.exists(`${top}/b/file`), true)
  await sandbox.files.remove(top)
  await sandbox.files.remove(top)
  assert.equal(await sandbox.files.exists(top), false)
})

test('a tree moves between file systems as it is', async (sdk) => {
  const sandbox = await sdk.shared()
  const [from, to] = [`/dev/shm/${randomUUID()}`, fresh()]
  const describe = (path) => output(sandbox, "find . -printf '%p %y %m %u %T@ %l\\n' | sort; cat sub/file", { cwd: path })

  await output(sandbox, `mkdir -p ${from}/sub; cd ${from}; echo text >sub/file; chmod 750 sub/file; ln -s sub link`)
  const before = await describe(from)
  await sandbox.files.rename(from, to)
  assert.equal(await describe(to), before)
  assert.equal(await sandbox.files.exists(from), false)
})

test('a listing that is too long to hold arrives whole', async (sdk) => {
  const sandbox = await sdk.shared()
  const top = fresh()

  await output(sandbox, `mkdir ${top}; cd ${top}; seq -f %0240g 600 | xargs touch`)
  assert.deepEqual((await sandbox.files.list(top)).map(({ name }) => Number(name)), Array.from({ length: 600 }, (_, i) => i + 1))
})

sdkTest('a signed link does one thing to one file, until it expires', async (sdk) => {
  const sandbox = await sdk.shared()
  const path = `${fresh()}/<b>ü.html`
  const [up, down] = [pathOf(await sandbox.uploadUrl(path)), pathOf(await sandbox.downloadUrl(path, { useSignatureExpiration: 600 }))]
  const form = { headers: FORM, body: `${part('name="file"; filename="elsewhere"', '<script>')}--B--\r\n` }

  assert.equal((await http('POST', up, form)).json[0].path, path)
  const { status, text, headers } = await http('GET', down)
  assert.deepEqual([status, text], [200, '<script>'])
  assert.equal(headers['content-type'], 'application/octet-stream')
  assert.equal(headers['content-disposition'], "attachment; filename*=UTF-8''%3Cb%3E%C3%BC.html")
  assert.equal(headers['x-content-type-options'], 'nosniff')

  assert.equal((await http('POST', down, form)).status, 401)
  for (const forged of [up, down.replace('.html', '.htm'), down.replace('expiration=', 'expiration=1'), '/files?path=/etc/passwd'])
    assert.equal((await http('GET', forged)).status, 401, forged)
  assert.equal((await http('GET', down.replace('expiration=', 'expiration=x'))).status, 400)
  const late = await http('GET', pathOf(await sandbox.downloadUrl(path, { useSignatureExpiration: -10 })))
  assert.deepEqual([late.status, late.json.message], [401, 'signature is already expired'])
})

test('malformed paths, forms and encodings get a 4xx with the cause, and leave no file', async (sdk) => {
  const sandbox = await sdk.shared()
  const path = fresh()
  const file = `name="file"; filename="${path}"`
  const form = (body, headers = FORM) => envd(sandbox, 'POST', '/files', { headers, body })
  const cases = [
    [400, /path is missing/, () => envd(sandbox, 'GET', '/files')],
    [400, /longer than/, () => envd(sandbox, 'GET', `/files?path=${'a/'.repeat(2100)}`)],
    [400, /too long/, () => envd(sandbox, 'GET', `/files?path=${'a'.repeat(300)}`)],
    [400, /UTF-8/, () => envd(sandbox, 'GET', '/files?path=%ff')],
    [400, /./, () => envd(sandbox, 'GET', '/files?path=/etc/passwd%00')],
    [400, /not a regular file/, () => envd(sandbox, 'GET', '/files?path=/dev/zero')],
    [401, /./, () => envd(sandbox, 'GET', '/files?path=/etc/passwd', { headers: { 'X-Access-Token': 'wrong' } })],
    [400, /path is missing/, () => upload(sandbox, '', 'text')],
    [415, /Content-Type/, () => upload(sandbox, path, 'text', { 'Content-Type': 'text/plain' })],
    [415, /"br"/, () => upload(sandbox, path, 'text', { 'Content-Encoding': 'br' })],
    [400, /gzip/, () => upload(sandbox, path, 'text', { 'Content-Encoding': 'gzip' })],
    [400, /too early/, () => upload(sandbox, `${path}.cut`, gzipSync('text').subarray(0, -4), { 'Content-Encoding': 'gzip' })],
    [400, /4096/, () => upload(sandbox, path, 'text', { 'X-Metadata-Key': 'v'.repeat(4096) })],
    [400, /boundary/, () => form('text', { 'Content-Type': 'multipart/form-data' })],
    [400, /no file/, () => form('--B--\r\n')],
    [400, /"other"/, () => form(`${part('name="other"', 'text')}--B--\r\n`)],
    [400, /malformed/, () => form(`${part('name="file', 'text')}--B--\r\n`)],
    [400, /last boundary/, () => form(part(file, 'the start of a file'))],
    [400, /path is missing/, () => unary(sandbox, 'filesystem.Filesystem/Remove', {})],
    [400, /root directory/, () => unary(sandbox, 'filesystem.Filesystem/Remove', { path: '/tmp/..' })],
    [400, /longer than/, () => unary(sandbox, 'filesystem.Filesystem/Stat', { path: 'a'.repeat(100_000) })],
    [400, /into itself/, () => unary(sandbox, 'filesystem.Filesystem/Move', { source: '/home', destination: '/home/x' })],
  ]

  for (const [status, cause, send] of cases) {
    const reply = await send()
    assert.equal(reply.status, status, `${send}: ${reply.text}`)
    assert.match(reply.json.message, cause, `${send}`)
  }
  for (const begun of [path, `${path}.cut`]) await eventually(async () => !(await sandbox.files.exists(begun)))

  // Python and Go put a backslash before a quote or a backslash.
  const escaped = await form(`preamble\r\n${part(`name=file; filename="${path}\\"\\\\"`, 'text')}--B--`)
  assert.equal(escaped.json[0].path, `${path}"\\`)
})

test('an upload that is broken off leaves no part of the file', async (sdk) => {
  const sandbox = await sdk.shared()
  const path = fresh()
  const sending = request(`${SERVER_URL}/files?path=${path}`, { method: 'POST', headers: { ...addressing(sandbox), ...OCTETS } })

  sending.write('the start')
  await eventually(() => sandbox.files.exists(path))
  sending.destroy()
  await once(sending, 'error')
  await eventually(async () => !(await sandbox.files.exists(path)))
})

test('a file with a granted secret does not come out, however late the secret is in it', async (sdk) => {
  const sandbox = await sdk.shared('granted')
  const top = fresh()

  await output(sandbox, `mkdir ${top}; cd ${top}; echo $TOKEN >small; head -c 2000000 /dev/zero >clean; cat clean small >large`)
  const refused = await envd(sandbox, 'GET', `/files?path=${top}/small`)
  assert.equal(refused.status, 403)
  assert.match(refused.json.message, /secret/)
  await assert.rejects(sandbox.files.read(`${top}/large`))
  assert.equal((await sandbox.files.read(`${top}/clean`)).length, 2000000)
})

test('an upload past the disk cap fails as such, and the sandbox goes on', async (sdk) => {
  const sandbox = await sdk.create({ apiKey: keys.tight })

  // The cap is watched, so an upload may end before it is noticed. The next one then fails.
  const error = await eventually(() => sandbox.files.write(fresh(), new Blob([Buffer.alloc(20 << 20)])).then(() => null, (error) => error))
  assert.ok(error instanceof sdk.NotEnoughSpaceError, error)
  for (const { path } of await sandbox.files.list('.')) await sandbox.files.remove(path)
  await eventually(() => sandbox.files.write('small', 'text').catch(() => null))
})

test('a big file goes in and comes out with the same hash, in flat memory', async (sdk) => {
  const sandbox = await sdk.shared()
  const path = fresh()
  const holders = await host('pgrep -x runcage-api; jq .warden.pid "/run/runcage/$1/state.json"', sandbox.sandboxId)
  const peaks = () => holders.split('\n').map((pid) => Number(readFileSync(`/proc/${pid}/status`, 'utf8').match(/VmHWM:\s*(\d+)/)[1]))
  const [sent, received] = [createHash('sha256'), createHash('sha256')]

  // This resets a process's peak, which an earlier test may have raised.
  for (const pid of holders.split('\n')) writeFileSync(`/proc/${pid}/clear_refs`, '5')
  const before = peaks()

  function* pieces() {
    for (let left = BIG_FILE_BYTES; left > 0; left -= 1 << 20) {
      const piece = randomBytes(Math.min(left, 1 << 20))
      sent.update(piece)
      yield piece
    }
  }
  await sandbox.files.write(path, ReadableStream.from(pieces()), { requestTimeoutMs: 0 })
  for await (const piece of await sandbox.files.read(path, { format: 'stream' })) received.update(piece)
  await sandbox.files.remove(path)

  const hash = sent.digest('hex')
  assert.equal(received.digest('hex'), hash)
  assert.equal(await host('jq -r --arg hash "$1" "select(.sha256 == \\$hash) | .direction" "$2"', hash, AUDIT), 'in\nout')
  peaks().forEach((peak, i) => assert.ok(peak - before[i] < MAX_GROWTH_KIB, `a peak grew from ${before[i]} to ${peak} KiB`))
}, { timeout: 3 * PATIENCE_MS + Math.ceil(BIG_FILE_BYTES / 2000) })
