// Runs the named test files, or all of them, in one process and against one server.
import { readdirSync } from 'node:fs'

const named = process.argv.slice(2).map((name) => `${name}.test.mjs`)
const all = readdirSync(import.meta.dirname).filter((file) => file.endsWith('.test.mjs'))

await Promise.all((named.length > 0 ? named : all).map((file) => import(`./${file}`)))
