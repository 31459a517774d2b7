// A data analysis in `runcage mcp --workspace`, through the official client of the old or the new revision.
import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { mkdirSync, readFileSync, readdirSync, writeFileSync } from "node:fs";
import { resolve } from "node:path";

const [command, era] = process.argv.slice(2);
const isNew = era === "new";
const { Client } = await import(isNew ? "@modelcontextprotocol/client" : "@modelcontextprotocol/sdk/client/index.js");
const { StdioClientTransport } = await import(
  isNew ? "@modelcontextprotocol/client/stdio" : "@modelcontextprotocol/sdk/client/stdio.js"
);

// Every tenth row lacks its amount, and the regions are spelt in two ways.
const rows = Array.from({ length: 150000 }, (_, n) => [n, [" North", "south ", "NORTH"][n % 3], n % 10 ? n % 7 : ""]);
const csv = `id,region,amount,note\n${rows.map((row) => `${row},a remark of some length\n`).join("")}`;
const north = rows.filter((row) => row[0] % 3 !== 1).reduce((sum, row) => sum + Number(row[2]), 0);
assert.ok(csv.length > 5e6);
mkdirSync("project");
writeFileSync("project/sales.csv", csv);

const client = new Client({ name: "test", version: "1" }, isNew ? { versionNegotiation: { mode: { pin: "2026-07-28" } } } : {});
const args = ["mcp", "--workspace", resolve("project"), "--answer-within", "200ms"];
await client.connect(new StdioClientTransport({ command, args, env: process.env }));
if (isNew) assert.equal(client.getNegotiatedProtocolVersion(), "2026-07-28");

let progress = 0;
const options = { onprogress: () => progress++ };

// Follows a call to its end, and returns all that it has given.
async function use(name, input) {
  const call = { name, arguments: input };
  const { content, isError } = await (isNew ? client.callTool(call, options) : client.callTool(call, undefined, options));
  assert.equal(isError, false, content[0].text);
  const uri = content[0].text.match(/runcage:\/\/call\/\d+/)?.[0];
  return uri ? [...content, ...(await use("fetch", { uri }))] : content;
}
const cell = (code) => use("run_cell", { code });
const textOf = (content) => content.map((item) => item.text ?? "").join("\n");

const { tools } = await client.listTools();
assert.match(tools.find((tool) => tool.name === "run_cell").description, /Python has .*pandas/);

assert.match(textOf(await cell("import pandas\nsales = pandas.read_csv('sales.csv')\nlen(sales)")), /^150000$/m);
assert.match(textOf(await cell("sales = sales.dropna()\nlen(sales)")), /^135000$/m);
const cleaning = `sales = sales.assign(region=sales.region.str.strip().str.lower())
sales.to_csv("sales.csv", index=False)
totals = sales.groupby("region").amount.sum()
int(totals["north"])`;
assert.match(textOf(await cell(cleaning)), new RegExp(`^${north}$`, "m"));

const plot = (await cell("import matplotlib.pyplot as plt\ntotals.plot.bar()\nplt.show()")).find((item) => item.type === "image");
assert.equal(Buffer.from(plot.data, "base64").toString("latin1", 1, 4), "PNG");

const saving = `import hashlib
totals.to_excel("/output/totals.xlsx")
print(hashlib.sha256(open("/output/totals.xlsx", "rb").read()).hexdigest())`;
const saved = await cell(saving);
const link = saved.find((item) => item.type === "resource_link");
assert.match(link.mimeType, /spreadsheetml/);
assert.deepEqual((await client.listResources()).resources.map((resource) => resource.name), ["totals.xlsx", "figure.png"]);
const { contents } = await client.readResource({ uri: link.uri });
const digest = createHash("sha256").update(Buffer.from(contents[0].blob, "base64")).digest("hex");
assert.ok(textOf(saved).includes(digest));

await cell("import time; time.sleep(0.3)");
assert.ok(progress > 0);
await assert.rejects(cell("'\0'"), /NUL/);
assert.match(textOf(await use("show_changes", {})), /sales\.csv/);

await client.close();
assert.deepEqual(readdirSync("project"), ["sales.csv"]);
assert.ok(readFileSync("project/sales.csv", "utf8") === csv);
console.log("cleaned, plotted and saved");
