// The benchmark's floor: a server that answers Start as if `true` had run, and runs nothing. It sends its parent its port.
import { createServer } from 'node:http'
import { frame } from './wire.mjs'

const reply = Buffer.concat([
  frame({ event: { start: { pid: 1 } } }),
  frame({ event: { end: { exitCode: 0, exited: true, status: 'exit status 0' } } }),
  frame({}, 2),
])

const server = createServer((request, response) => {
  request.resume().on('end', () => response.writeHead(200, { 'Content-Type': 'application/connect+json' }).end(reply))
})
server.listen(0, '127.0.0.1', () => process.send(server.address().port))
process.on('disconnect', () => process.exit())
