// The official MCP SDK as a client of `runcage mcp`. It checks each result against the tool's output schema.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { setTimeout as pause } from "node:timers/promises";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";

const [command, log] = process.argv.slice(2);

async function record(count) {
  for (const deadline = Date.now() + 20000; Date.now() < deadline; await pause(20)) {
    const lines = readFileSync(log, "utf8").split("\n").slice(0, -1);
    if (lines.length >= count) return JSON.parse(lines[count - 1]);
  }
  assert.fail(`the audit log never had ${count} records`);
}

const client = new Client({ name: "test", version: "1" });
await client.connect(new StdioClientTransport({ command, args: ["mcp"] }));
const run = (args, options) => client.callTool({ name: "run_code", arguments: args }, undefined, options);

const { tools } = await client.listTools();
assert.deepEqual(tools.map((tool) => tool.name), ["run_code"]);
assert.match(tools[0].description, /memory 512MiB/);

const analysis = await run({
  language: "python",
  files: { "sales.csv": { text: "month,sales\n1,10\n2,32\n" } },
  code: `import pandas
sales = pandas.read_csv("/input/sales.csv")
sales.plot(x="month").figure.savefig("/output/plot.png")
print(sales.sales.sum())`,
});
assert.equal(analysis.structuredContent.stdout, "42\n");
assert.equal(analysis.content[1].mimeType, "image/png");
assert.equal(Buffer.from(analysis.content[1].data, "base64").length, (await record(2)).artifacts[0].bytes);

const controller = new AbortController();
const sleeper = run({ language: "sh", code: "sleep 50" }, { signal: controller.signal });
await record(3);
controller.abort();
await assert.rejects(sleeper);
assert.equal((await record(4)).ending, "killed");

await client.close();
console.log("listed, plotted and cancelled");
