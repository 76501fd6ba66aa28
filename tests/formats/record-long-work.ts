// Records the current format's fixture of callbacks, files, messages, sub-agents and triggers: `node tests/formats/record-long-work.ts`.
// The fixture of a released format is never recorded again.
import { createClient } from "@rienda/sdk";
import { call, calls, Rig } from "@rienda/testing";
import { record } from "./dump.ts";

const files = {
  "rienda.yaml": 'retention: 36500d\ntriggers: { leap: { agent: clerk, cron: "0 0 29 2 *" } }\n',
  "agents/lead.md": "---\nagents: [clerk]\n---\nLead.\n",
  "agents/clerk.md": "---\ntools: [wire]\n---\nPay.\n",
  "tools/wire.mjs": `import { writeFileSync } from "node:fs";
export default {
  description: "Orders a transfer.",
  inputSchema: { type: "object" },
  effect: "irreversible",
  approval: false,
  callback: "36500d",
  execute: (_args, { callbackUrl }) => writeFileSync("url", new URL(callbackUrl).pathname),
};
`,
};

await using rig = await Rig.start({ files });
const client = createClient(rig.api);
const below = rig.model.script(calls(call("wire")));
const { input } = rig.model.script(calls(call("rienda_run_agent", { agent: "clerk", input: below.input })));
const file = await client.files.upload(Buffer.from("Invoice 7"), "invoice.txt");
const { id: parent } = await rig.api.run({ agent: "lead", input, attachments: [file.id] });
await client.tasks.sendMessage(parent, { text: "Thank them." });

await record(rig, "-long-work", {
  files,
  file,
  callback: rig.project.read("url"),
  tasks: { parent },
});
