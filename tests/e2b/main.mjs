// Runs the named test files, or all of them, in one process and against one server.
import { readdirSync } from 'node:fs'
import { startTests } from './harness.mjs'

const SUFFIX = '.test.mjs'
const named = process.argv.slice(2)
const skipped = (process.env.SKIPPED ?? '').split(' ')
const all = readdirSync(import.meta.dirname)
  .filter((file) => file.endsWith(SUFFIX))
  .map((file) => file.slice(0, -SUFFIX.length))
const chosen = named.length > 0 ? named : all.filter((name) => !skipped.includes(name))

for (const name of chosen) await import(`./${name}${SUFFIX}`)
startTests()
