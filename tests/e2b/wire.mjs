// E2B's protocol without an SDK, for tests of exact statuses and fields, and of requests that no SDK would send.
import { request } from 'node:http'
import { SERVER_URL, keys } from './server.mjs'

const isBytes = (value) => typeof value === 'string' || value instanceof Uint8Array
const toBytes = (value) => Buffer.from(isBytes(value) ? value : JSON.stringify(value))

/** Resolves to node:http's response once its headers have come. A body other than text or bytes is sent as JSON. A
 * header that is undefined is left out. Unlike fetch, this can set Host. */
export function open(method, path, { headers = {}, body } = {}) {
  const all = { ...(body !== undefined && !isBytes(body) && { 'Content-Type': 'application/json' }), ...headers }
  const given = Object.fromEntries(Object.entries(all).filter(([, value]) => value !== undefined))
  return new Promise((resolve, reject) =>
    request(SERVER_URL, { method, path, headers: given, agent: false }, resolve)
      .on('error', reject)
      .end(body === undefined ? undefined : toBytes(body)),
  )
}

/** Resolves to { status, headers, bytes, text, json }. */
export async function http(method, path, options) {
  const response = await open(method, path, options)
  const bytes = Buffer.concat(await response.toArray())
  const text = bytes.toString()
  const isJson = text !== '' && response.headers['content-type']?.startsWith('application/json')
  return { status: response.statusCode, headers: response.headers, bytes, text, json: isJson ? JSON.parse(text) : undefined }
}

/** A control route, with an API key. */
export const control = (method, path, { key = keys.main, headers, body } = {}) =>
  http(method, path, { headers: { 'X-API-Key': key, ...headers }, body })

/** The headers that address a sandbox, which is an SDK's object or the JSON that create answers with. */
export const addressing = (sandbox) => ({
  'E2b-Sandbox-Id': sandbox.sandboxId ?? sandbox.sandboxID,
  'E2b-Sandbox-Port': '49983',
  'X-Access-Token': sandbox.envdAccessToken,
})

/** A route of the sandbox itself, such as /files. */
export const envd = (sandbox, method, path, { headers, body } = {}) =>
  http(method, path, { headers: { ...addressing(sandbox), ...headers }, body })

/** A unary call, such as 'process.Process/List'. */
export const unary = (sandbox, procedure, message, headers) =>
  envd(sandbox, 'POST', `/${procedure}`, { headers: { 'Content-Type': 'application/json', ...headers }, body: message })

export function frame(message, flags = 0) {
  const payload = toBytes(message)
  const header = Buffer.from([flags, 0, 0, 0, 0])
  header.writeUInt32BE(payload.length, 1)
  return Buffer.concat([header, payload])
}

const streamHeaders = (sandbox, headers) => ({ ...addressing(sandbox), 'Content-Type': 'application/connect+json', ...headers })

/** Yields { flags, message } for each frame in `chunks`, which may be a response. */
export async function* framesOf(chunks) {
  let pending = Buffer.alloc(0)
  for await (const chunk of chunks) {
    pending = Buffer.concat([pending, chunk])
    while (pending.length >= 5 && pending.length >= 5 + pending.readUInt32BE(1)) {
      const end = 5 + pending.readUInt32BE(1)
      yield { flags: pending[0], message: JSON.parse(pending.subarray(5, end)) }
      pending = pending.subarray(end)
    }
  }
  if (pending.length > 0) throw new Error('the stream ends inside a frame')
}

/** Starts a streaming call, and resolves to the response, for framesOf. `body` is made of frames. */
export const openStream = (sandbox, procedure, body, headers) =>
  open('POST', `/${procedure}`, { headers: streamHeaders(sandbox, headers), body })

/** A whole streaming call. Resolves as `http` does, with `messages` and, from the last frame, `end` if the status is 200. */
export async function stream(sandbox, procedure, body, headers) {
  const reply = await http('POST', `/${procedure}`, { headers: streamHeaders(sandbox, headers), body })
  if (reply.status !== 200) return reply
  const frames = await Array.fromAsync(framesOf([reply.bytes]))
  const last = frames.pop()
  if (last?.flags !== 2 || frames.some(({ flags }) => flags !== 0)) throw new Error(`a stream has wrong flags: ${reply.text}`)
  return { ...reply, messages: frames.map(({ message }) => message), end: last.message }
}
