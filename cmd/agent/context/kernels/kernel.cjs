// Runs the cells of a JavaScript context. libcontainer-c/protocol/cell.h describes the messages.
'use strict'

const { Console } = require('console')
const fs = require('fs')
const Module = require('module')
const net = require('net')
const { Writable } = require('stream')
const util = require('util')
const vm = require('vm')
const { Worker } = require('worker_threads')
const { rewrite } = require('./rewrite.cjs')

// A cell may give these names other meanings, as with `function process() {}`.
const { Array, Atomics, Buffer, Error, JSON, Math, Object, Promise, String, Symbol, SyntaxError } = globalThis
const { clearTimeout, parseInt, process, setImmediate } = globalThis

const MARK = '\xff'
const QUOTE = `${MARK}"`
const STREAMS = ['/dev/null', `${__dirname}/stdout`, `${__dirname}/stderr`]

// A message is put together as a string with one character for each byte.
const encodeText = (text) => Buffer.from(String(text)).toString('latin1')
const encodeImage = (image) => Buffer.from(image, 'base64').toString('latin1').split(MARK).join(`${MARK}-`)
const encodeJson = (value) =>
  JSON.stringify(value).replace(/"[^"\\]*(?:\\.[^"\\]*)*"/g, (text) => QUOTE + encodeText(JSON.parse(text)) + QUOTE)

const FORMATS = new Map([
  ['text/plain', ['a', encodeText]],
  ['text/html', ['b', encodeText]],
  ['text/markdown', ['c', encodeText]],
  ['image/svg+xml', ['d', encodeText]],
  ['text/latex', ['e', encodeText]],
  ['application/javascript', ['f', encodeText]],
  ['image/png', ['g', encodeImage]],
  ['image/jpeg', ['h', encodeImage]],
  ['application/pdf', ['i', encodeImage]],
  ['application/json', ['j', encodeJson]],
])
const EXTRA_CODE = 'm'

const running = new Int32Array(new SharedArrayBuffer(4)) // the number of the cell that runs, as in breaker.cjs
const interrupted = new Set()
let variablesBefore = []
let missedError // the last one that was thrown while no cell ran

const send = (message) => fs.writeFileSync(`${__dirname}/events`, message, 'latin1')
const sendFields = (fields) => send(`${fields.map(([code, content]) => MARK + code + content).join('')}${MARK}\n`)

function isJson(value, depth = 0) {
  if (value === null || ['string', 'number', 'boolean'].includes(typeof value)) return true
  const isPlain = Array.isArray(value) || (typeof value === 'object' && Object.getPrototypeOf(value) === Object.prototype)
  return isPlain && depth < 32 && Object.values(value).every((item) => isJson(item, depth + 1))
}

/** All forms of a value, by media type. An object gives its own as it does for Deno's Jupyter kernel. */
function describe(value) {
  const bundle = { 'text/plain': typeof value === 'string' ? value : util.inspect(value, { depth: 8 }) }
  const own = value && value[Symbol.for('Jupyter.display')]
  if (own) return { ...bundle, ...own.call(value) }
  if (value && typeof value === 'object' && isJson(value) && JSON.stringify(value).length < 4 << 20)
    bundle['application/json'] = value
  return bundle
}

function publish(bundle, isMain) {
  const fields = [[isMain ? 'M' : 'D', '']]
  const extra = {}
  for (const [type, content] of Object.entries(bundle)) {
    const [code, encode] = FORMATS.get(type) || []
    if (code) fields.push([code, encode(content)])
    else extra[type] = content
  }
  if (Object.keys(extra).length > 0) fields.push([EXTRA_CODE, encodeJson(extra)])
  sendFields(fields)
}

/** What process.exit() throws, in order to end the cell and not the context. */
class Exit extends Error {
  constructor(status) {
    super(String(status))
    this.name = 'Exit'
    this.status = status
  }
}

const sources = new Map()

function describeError(thrown, depth = 0) {
  if (!(thrown instanceof Error)) return ['Error', util.inspect(thrown), `Uncaught ${util.inspect(thrown)}`]
  const isOwn = (line) => /^\s+at /.test(line) && (line.includes(__dirname) || /node:|<anonymous>\)$/.test(line))
  const withSource = (line) => {
    const [, name, number] = /^\s+at .*(<cell \d+>):(\d+)/.exec(line) || []
    const source = sources.has(name) && sources.get(name).split('\n')[number - 1]
    return source ? `${line.replace(/(>:\d+):\d+/, '$1')}\n        ${source.trim()}` : line
  }
  const lines = String(thrown.stack).split('\n').filter((line) => !isOwn(line))
  const cause = thrown.cause !== undefined && depth < 8 ? `\nCaused by: ${describeError(thrown.cause, depth + 1)[2]}` : ''
  return [thrown.name, thrown.message, lines.map(withSource).join('\n') + cause]
}

/** Ends the cell, unless something else has done so already. */
function finish(number, error) {
  if (number <= 0 || Atomics.compareExchange(running, 0, number, 0) !== number) return
  for (const [name, value] of variablesBefore) {
    if (value === undefined) delete process.env[name]
    else process.env[name] = value
  }
  if (error) sendFields(error.map((text, index) => ['NVT'[index], encodeText(text)]))
  send(`${MARK}E`)
}

const fail = (number, thrown) => finish(number, thrown instanceof Exit && !thrown.status ? null : describeError(thrown))

/** Node has no dup2, but a new descriptor gets the lowest free number. */
function openStreams() {
  STREAMS.forEach((path, fd) => {
    try {
      fs.closeSync(fd)
    } catch (error) {
      if (error.code !== 'EBADF') throw error
    }
    fs.openSync(path, fd ? fs.constants.O_WRONLY : fs.constants.O_RDONLY)
  })
  Object.assign(streams, { stdout: makeStream(1), stderr: makeStream(2) })
}

// Node's own streams would hold on to the first cell's pipes, and would write later than a child process does.
const streams = {}

function makeStream(fd) {
  const write = (chunk, _, done) => {
    try {
      for (let at = 0; at < chunk.length; ) at += fs.writeSync(fd, chunk, at)
    } finally {
      done()
    }
  }
  return Object.assign(new Writable({ write }), { fd })
}

/** Some of Node's global names, such as `crypto`, would ignore an assignment. */
function makeAssignable(name) {
  const property = Object.getOwnPropertyDescriptor(globalThis, name)
  if (property?.configurable && !property.writable)
    Object.defineProperty(globalThis, name, { value: globalThis[name], writable: true })
}

function compile(code, filename) {
  let script
  try {
    script = rewrite(code)
  } catch (error) {
    if (error.loc) error.stack = `SyntaxError: ${error.message}\n    at ${filename}:${error.loc.line}:1`
    throw error
  }
  script.names.forEach(makeAssignable)
  return vm.runInThisContext(script.text, { filename, lineOffset: -1, importModuleDynamically: undefined })
}

// A script cannot import, but a module can, and finds packages from its own directory on.
const importer = new Module('cell')
importer._compile('module.exports = (name, options) => import(name, options)', `${process.cwd()}/[cell]`)

function takeExport(module, name) {
  if (name in module) return module[name]
  throw new SyntaxError(`The module has no export named '${name}'`)
}

function define(name, value) {
  globalThis[name] = Object.defineProperty(value, 'name', { value: name })
}

/** What an interrupted cell was waiting for must not bring it back to life in the middle of another. */
function helpersFor(number) {
  const guard = (value) => Promise.resolve(value).finally(() => interrupted.has(number) && new Promise(() => {}))
  return { $import: importer.exports, $export: takeExport, $define: define, $guard: guard, ...guardTimers() }
}

const TIMERS = { setTimeout, setInterval }

/** A timer belongs to the cell during which it was set. A name that a cell has given another meaning keeps that. */
function guardTimers() {
  const guard = (original) => {
    const set = (callback, ...rest) => {
      const owner = Math.abs(running[0])
      const timer = original((...values) => (interrupted.has(owner) ? clearTimeout(timer) : callback(...values)), ...rest)
      return timer
    }
    return Object.defineProperty(set, util.promisify.custom, { value: original[util.promisify.custom] })
  }
  const choose = (name) => (globalThis[name] === TIMERS[name] ? guard(TIMERS[name]) : globalThis[name])
  return Object.fromEntries(Object.keys(TIMERS).map((name) => [name, choose(name)]))
}

const countPending = () => process.getActiveResourcesInfo().filter((kind) => /^(Timeout|FSReq)/.test(kind)).length

/** Says so if the cell leaves work undone, since nothing else would explain why its output is missing. */
function succeed(number, pendingBefore) {
  if (running[0] === number && countPending() > pendingBefore)
    warn('the cell has ended before its timers or file operations: await them to see what they print')
  finish(number)
}

function warn(text) {
  fs.writeFileSync(STREAMS[2], `runcage: ${text}\n`)
}

function noteUncaught(error) {
  if (running[0] === 0) missedError = error
  fail(running[0], error)
}

async function run(text) {
  const [first, ...variables] = text.slice(0, -2).split('\0')
  const number = parseInt(first)
  const code = first.slice(first.indexOf(' ') + 1)
  const pairs = variables.map((variable) => /^([^=]*)=(.*)$/s.exec(variable).slice(1))

  openStreams()
  variablesBefore = pairs.map(([name]) => [name, process.env[name]])
  Object.assign(process.env, Object.fromEntries(pairs))
  sources.set(`<cell ${number}>`, code)
  Atomics.store(running, 0, number)
  send(`${MARK}A`)
  try {
    const [missed, pending] = [missedError, countPending()]
    missedError = undefined
    if (missed !== undefined) warn(`an error was thrown since the last cell:\n${describeError(missed)[2]}`)

    const value = await compile(code, `<cell ${number}>`)(helpersFor(number))
    if (value !== undefined && running[0] === number) publish(describe(value), true)

    // Promises that have been settled already get to run their callbacks, or to be found unhandled.
    setImmediate(succeed, number, pending)
  } catch (error) {
    fail(number, error)
  }
}

function prepareGlobals() {
  for (const name of ['stdout', 'stderr'])
    Object.defineProperty(process, name, { get: () => streams[name], configurable: true })
  const forward = (name) => ({ write: (text) => streams[name].write(text) })
  Object.assign(console, new Console({ stdout: forward('stdout'), stderr: forward('stderr'), ignoreErrors: false }))
  process.execArgv = []
  process.argv.length = 1
  process.exit = (status = 0) => {
    throw new Exit(status)
  }
  globalThis.require = Module.createRequire(`${process.cwd()}/`)
  globalThis.display = (value, { raw } = {}) => publish(raw ? value : describe(value), false)
}

function listen() {
  const fd = fs.openSync(`${__dirname}/cells`, fs.constants.O_RDWR)
  let text = ''
  new net.Socket({ fd, writable: false }).setEncoding('utf8').on('data', (piece) => {
    text += piece
    if (!text.endsWith('\0\0')) return
    setImmediate(run, text)
    text = ''
  })
}

const breaker = new Worker(`${__dirname}/breaker.cjs`, { workerData: running.buffer, stdout: true, stderr: true })
breaker.on('message', (number) => {
  if (Math.abs(running[0]) === number) interrupted.add(number)
  finish(number, ['Interrupt', 'the cell was interrupted', ''])
})
process.on('SIGINT', () => {})
process.on('uncaughtException', noteUncaught)
prepareGlobals()
listen()
