// Images as templates, and template builds.
import { request } from 'node:http'
import { BACKEND, SERVER_URL, assert, control, eventually, host, http, keys, newKey, sdkTest, startServer, stopServer, test } from './harness.mjs'

const CONTEXT = '/var/tmp/template-context'
const withImages = (script, ...args) => host(`PROJECT=$PWD; . tests/rootfs.bash; . tests/images.bash; ${script}`, ...args)
const out = async (sandbox, command) => (await sandbox.commands.run(command)).stdout.trim().split(/\s+/).join(' ')
const create = (templateID, key) => control('POST', '/v2/sandboxes', { key, body: { templateID } })

// What only the service decides is tested on one back end, and so is the older SDK.
const serviceTest = BACKEND === 'native' ? test : () => {}
const buildTest = BACKEND === 'native' ? sdkTest : test

let prepared
const prepare = () =>
  (prepared ??= withImages(
    `mkdir -p $1/src/deep /var/tmp/shell/bin; cd $1; echo one >one.txt; echo two >src/two.js; echo three >src/deep/.three
    # The SDKs run every command with /bin/bash.
    ldd /bin/bash | grep -o '/[^ ]*' | xargs cp --parents -L -t /var/tmp/shell /bin/bash
    tar -C /var/tmp/shell -cf /var/tmp/shell.tar .
    make_layout /var/tmp/small '{"Env": ["FROM=image"], "WorkingDir": "/srv", "User": "7"}' $(busybox_tar) /var/tmp/shell.tar
    runcage image import /var/tmp/small small`,
    CONTEXT,
  ))

async function build(sdk, template, name, options = {}) {
  const log = []
  await sdk.Template.build(template, { alias: name, cpuCount: 1, memoryMB: 128, onBuildLogs: ({ message }) => log.push(message), ...options })
  return log.join('\n')
}

async function start(sdk, context, template, options) {
  const sandbox = await sdk.Sandbox.create(template, options)
  context.after(() => sandbox.kill())
  return sandbox
}

test("an operator's image is a template, with its USER, WORKDIR and ENV", async (sdk, context) => {
  await prepare()
  const sandbox = await start(sdk, context, 'small')
  assert.equal(await out(sandbox, 'id -u; pwd; echo $FROM'), '7 /srv image')
  assert.equal((await sandbox.files.write('note', 'a')).path, '/note')
  assert.equal((await control('DELETE', '/templates/small')).status, 404)
  assert.equal(await sdk.Template.exists('small'), true)
})

serviceTest("an operator's snapshot is no template, unless it is made a base", async (sdk, context) => {
  await host('id=$(runcage sandbox create); runcage sandbox exec $id -- touch /kept; runcage sandbox snapshot $id mine; runcage sandbox destroy $id')
  assert.equal((await create('mine')).status, 404)
  assert.equal(await sdk.Template.exists('mine'), false)
  await stopServer()
  await startServer('--base', 'offered=mine')
  assert.equal(await out(await start(sdk, context, 'offered'), 'ls /kept'), '/kept')
})

serviceTest('a request switches sudo off by its metadata', async (sdk) => {
  const flag = 'grep NoNewPrivs /proc/self/status'
  assert.equal(await out(await sdk.create({ metadata: { 'io.runcage.sudo': 'false' } }), flag), 'NoNewPrivs: 1')
  assert.equal(await out(await sdk.shared(), flag), 'NoNewPrivs: 0')
})

serviceTest('a request pulls only what images.allow permits, and the image is its tenant\'s', async (sdk) => {
  await withImages(`start_registry; push_image team/tool:1 '{}' $(busybox_tar); push_image other/tool:1 '{}' $(busybox_tar)`)
  const key = await newKey('puller', 'pulling')
  for (const [name, asker] of [['127.0.0.1:5000/other/tool:1', key], ['127.0.0.1:5000/team/tool:1', keys.main]]) {
    const refused = await create(name, asker)
    assert.equal(refused.status, 403)
    assert.match(refused.json.message, /images\.allow/)
  }
  const pulled = await create('127.0.0.1:5000/team/tool:1', key)
  assert.equal(pulled.status, 201, pulled.text)
  await sdk.Sandbox.kill(pulled.json.sandboxID, { apiKey: key })
  assert.equal((await create('127.0.0.1:5000/team/tool:1', keys.main)).status, 403)
})

buildTest('a build runs each kind of step, and a second one reuses those that are unchanged', async (sdk, context) => {
  await prepare()
  const name = `built-${sdk.name}`
  const recipe = (last) =>
    sdk
      .Template({ fileContextPath: CONTEXT })
      .fromImage('small')
      .setUser('user')
      .setWorkdir('/app')
      .setEnvs({ FROM: `$FROM+${sdk.name}`, QUOTED: '"$(id)\'' })
      .copy('one.txt', 'renamed.txt', { mode: 0o600 })
      .copy('src', 'lib/')
      .runCmd('echo $FROM >from; head -c9 /dev/urandom | od >unique; echo said-by-a-step')
      .runCmd(last, { user: 'root' })

  assert.match(await build(sdk, recipe('echo first >/last'), name), /^said-by-a-step$/m)
  const first = await start(sdk, context, name)
  assert.equal(
    await out(first, 'id -un; pwd; echo "$QUOTED"; cat from renamed.txt lib/two.js lib/deep/.three /last; stat -c %U:%a renamed.txt'),
    `user /app "$(id)' image+${sdk.name} one two three first user:600`,
  )

  const log = await build(sdk, recipe('echo second >/last'), name)
  assert.match(log, /\[6\/7\] CACHED RUN/)
  assert.match(log, /\[7\/7\] RUN/)
  assert.equal(await out(await start(sdk, context, name), 'cat /last unique'), `second ${await out(first, 'cat unique')}`)
})

serviceTest("a Dockerfile's variables are replaced, and a template starts from another", async (sdk, context) => {
  await prepare()
  const template = () => sdk.Template({ fileContextPath: CONTEXT })
  const dockerfile = [
    'FROM small',
    'ENV APP=/app WHO=user',
    'ENV A=${UNSET:-d${APP}} B=x${APP:+:${APP}}${UNSET:+:${UNSET}} C=${APP:-no}$UNSET',
    'WORKDIR $APP',
    'COPY --chown=$WHO one.txt ${APP}/new/',
    'USER $WHO',
  ]
  await build(sdk, template().fromDockerfile(dockerfile.join('\n')), 'lower')
  await build(sdk, template().fromTemplate('lower').copy('one.txt', 'new/\\$id').runCmd('echo $APP >new/app'), 'upper')
  assert.equal(
    await out(await start(sdk, context, 'upper'), 'id -un; pwd; echo $A $B $C; cat new/app; stat -c %n:%U new/*'),
    'user /app d/app x:/app /app /app new/$id:user new/app:user new/one.txt:user',
  )
  await assert.rejects(build(sdk, template().fromTemplate('lower').copy('one.txt', '$id'), 'upper'), /COPY: no ENV has set \$id/)
  await assert.rejects(build(sdk, template().fromTemplate('lower').setEnvs({ A: '${APP%p}' }), 'upper'), /ENV A: "\$\{" must start/)
})

serviceTest('skipCache runs a step again and outdates all that was built on it, while a fork outdates nothing', async (sdk) => {
  const base = () => sdk.Template().fromBaseImage()
  const rest = (template) => template.runCmd('echo >>log # skipped')
  const marks = async (template) => (await build(sdk, template, 'skipping')).match(/(?<=^\[.*\] )\w+/gm).join(' ')
  await assert.rejects(marks(rest(base()).runCmd('echo >>log').runCmd('false')), /step 3/)
  const [fork] = await (await sdk.create()).fork()
  await fork.kill()
  assert.equal(await marks(rest(base()).runCmd('echo >>log')), 'CACHED CACHED')
  assert.equal(await marks(rest(base().skipCache())), 'RUN')
  assert.equal(await marks(rest(base()).runCmd('echo >>log')), 'CACHED RUN')
})

serviceTest('templates, builds and uploads belong to one tenant, and go with their template', async (sdk, context) => {
  await prepare()
  const as = (tenant) => ({ apiKey: keys[tenant] })
  const recipe = () => sdk.Template({ fileContextPath: CONTEXT }).fromBaseImage().copy('src/*.js', '/usr/local/share/', { user: 'root' })
  assert.match(await build(sdk, recipe(), 'private', { ...as('granted'), tags: ['default', 'v1'] }), /Uploaded/)
  assert.equal(await out(await start(sdk, context, 'private:v1', as('granted')), 'cat /usr/local/share/two.js'), 'two')
  assert.deepEqual([await sdk.Template.exists('private', as('granted')), await sdk.Template.exists('private')], [true, false])
  assert.equal((await create('private')).status, 404)
  assert.equal((await control('DELETE', '/templates/private')).status, 404)

  const others = await build(sdk, recipe(), 'private', as('other'))
  assert.match(others, /Uploaded/)
  assert.doesNotMatch(others, /CACHED/)

  assert.equal((await control('DELETE', '/templates/private', { key: keys.granted })).status, 204)
  assert.equal(await sdk.Template.exists('private:v1', as('granted')), false)
  assert.equal(await host(`runcage image list --json | jq '[.[] | select(.tenant == "granted" and .kind == "built")] | length'`), '0')
})

test('a failed step says why, and leaves neither a template nor a sandbox', async (sdk) => {
  const options = { apiKey: keys.granted }
  const failing = sdk.Template().fromBaseImage().runCmd('getent hosts example.test; echo "no such package" >&2; exit 3')
  await assert.rejects(build(sdk, failing, 'failed', options), /step 1 \(RUN .*\) failed: it exited with status 3: no such package.*denied example\.test/)
  await assert.rejects(build(sdk, sdk.Template().fromImage('127.0.0.1:5000/absent'), 'failed'), /images\.allow/)
  assert.equal(await sdk.Template.exists('failed', options), false)
  const left = await sdk.Sandbox.list(options).nextItems()
  assert.deepEqual(left.filter(({ metadata }) => metadata['io.runcage.build']), [])
})

serviceTest('a build outlasts a restart of the server, and counts as a sandbox of its tenant', async (sdk) => {
  const waiting = sdk.Template().fromBaseImage().runCmd('until [ -e /tmp/go ]; do sleep 0.02; done')
  const info = await sdk.Template.buildInBackground(waiting, 'patient', { cpuCount: 1 })
  const { sandboxId } = await eventually(async () => (await sdk.Sandbox.list({ query: { metadata: { 'io.runcage.build': info.buildId } } }).nextItems())[0])
  await stopServer()
  await startServer()
  assert.equal((await sdk.Template.getBuildStatus(info)).status, 'building')
  await host('runcage sandbox exec --detach $1 -- touch /tmp/go', sandboxId)
  await eventually(async () => (await sdk.Template.getBuildStatus(info)).status === 'ready')
})

serviceTest("a killed builder's sandbox ends, and its build has failed", async (sdk) => {
  const info = await sdk.Template.buildInBackground(sdk.Template().fromBaseImage().runCmd('touch /tmp/runs; sleep 1000'), 'killed', { cpuCount: 1 })
  const find = async () => (await sdk.Sandbox.list({ query: { metadata: { 'io.runcage.build': info.buildId } } }).nextItems())[0]
  const { sandboxId } = await eventually(find)
  await host(
    `runcage sandbox exec $1 -- sh -c 'until [ -e /tmp/runs ]; do sleep 0.02; done'
    kill -KILL $(find /proc/[0-9]*/fd -lname "*/builds/v1/*/$2" 2>/dev/null | cut -d/ -f3)`,
    sandboxId,
    info.buildId,
  )
  await eventually(async () => !(await find()))
  assert.match((await eventually(async () => (await sdk.Template.getBuildStatus(info)).reason)).message, /interrupted/)
})

serviceTest('what a build cannot honour is refused by name', async () => {
  const { json } = await control('POST', '/v3/templates', { body: { name: 'refused' } })
  const path = `/templates/refused/builds/${json.buildID}`
  const start = (body, key) => control('POST', `/v2${path}`, { body, key })
  const refusals = [
    [400, 'startCmd', () => start({ startCmd: 'serve' })],
    [400, 'fromImageRegistry', () => start({ fromImageRegistry: { type: 'registry', username: 'a', password: 'b' } })],
    [400, 'type', () => start({ steps: [{ type: 'ARG', args: ['a'] }] })],
    [400, 'step 1', () => start({ steps: [{ type: 'COPY', args: ['a', 'b'], filesHash: '../a' }] })],
    [404, json.buildID, () => start({}, keys.other)],
    [404, json.buildID, () => control('GET', `${path}/status`, { key: keys.other })],
    [401, 'API key', () => http('GET', `${path}/status`)],
    [400, 'name', () => control('POST', '/v3/templates', { body: { name: '.step/a' } })],
    [403, 'bases', () => control('POST', '/v3/templates', { body: { name: 'base' } })],
    [403, 'limits.memory', () => control('POST', '/v3/templates', { body: { name: 'a', memoryMB: 1 << 20 } })],
  ]
  for (const [status, name, ask] of refusals) {
    const reply = await ask()
    assert.equal(reply.status, status, reply.text)
    assert.ok(reply.json.message.includes(name), reply.text)
  }
  assert.equal((await start({ steps: [{ type: 'COPY', args: ['a', 'b'], filesHash: 'f'.repeat(64) }] })).status, 202)
  assert.equal((await start({})).status, 400)
  const { reason } = await eventually(async () => ((reply) => reply.status === 'error' && reply)((await control('GET', `${path}/status`)).json))
  assert.deepEqual(reason, { step: '1', message: 'step 1 (COPY a) failed: its files have not been uploaded' })
})

serviceTest('an upload needs its own URL, and counts towards limits.storage', async () => {
  const key = await newKey('uploader', 'smallStorage')
  const link = async (hash) => (await control('GET', `/templates/a/files/${hash.repeat(64)}`, { key })).json
  const put = (url, body) => http('PUT', url.replace(/^http:\/\/[^/]*/, ''), { body })
  const { url, present } = await link('a')
  assert.equal(present, false)
  assert.equal((await put(url.replace('/aaaa', '/baaa'), 'x')).status, 401)
  assert.equal((await put(url.replace('expiry=', 'expiry=9'), 'x')).status, 401)
  assert.equal((await put(url, Buffer.alloc(40_000))).status, 200)
  assert.equal((await link('a')).present, true)

  const refused = await put((await link('b')).url, Buffer.alloc(40_000))
  assert.equal(refused.status, 413)
  assert.match(refused.json.message, /limits\.storage/)
  assert.equal((await link('b')).present, false)
})

serviceTest('an upload that waits for its turn ends with its client', async () => {
  const { url } = (await control('GET', `/templates/a/files/${'c'.repeat(64)}`)).json
  const receivers = (count) =>
    eventually(async () => (await host(`{ find /proc/[0-9]*/fd -lname '*.uploads' 2>/dev/null || true; } | wc -l`)) === `${count}`)
  const begin = async (count) => {
    const upload = request(url.replace(/^http:\/\/[^/]*/, SERVER_URL), { method: 'PUT', agent: false }).on('error', () => {})
    upload.write('x')
    await receivers(count)
    return upload
  }
  const slow = await begin(1)
  const waiting = await begin(2)
  waiting.destroy()
  await receivers(1)
  assert.equal((await new Promise((resolve) => slow.on('response', resolve).end())).statusCode, 200)
})
