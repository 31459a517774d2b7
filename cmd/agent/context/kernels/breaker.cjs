// A thread that breaks a JavaScript cell out of a loop, in which the main thread would never get to see SIGINT.
'use strict'

const fs = require('fs')
const inspector = require('inspector')
const net = require('net')
const { parentPort, workerData } = require('worker_threads')

const PATIENCE_MS = 100

// The number of the cell that runs, or 0. While it is negated the cell cannot end, so that no later one is hit.
const running = new Int32Array(workerData)

function terminate(number) {
  if (Atomics.compareExchange(running, 0, number, -number) !== number) return
  const session = new inspector.Session()
  session.connectToMainThread()
  session.post('Runtime.terminateExecution', () => {
    session.disconnect()
    Atomics.store(running, 0, number)
    parentPort.postMessage(number)
  })
}

/** A main thread that is not busy takes the message and ends the cell. The termination may hit that very message. */
function stop(number, isOverdue) {
  if (Math.abs(Atomics.load(running, 0)) !== number) return
  if (isOverdue) terminate(number)
  parentPort.postMessage(number)
  setTimeout(stop, PATIENCE_MS, number, true)
}

const fd = fs.openSync(`${__dirname}/interrupts`, fs.constants.O_RDWR)
new net.Socket({ fd, writable: false }).on('data', (numbers) => stop(numbers.readInt32LE(numbers.length - 4)))
