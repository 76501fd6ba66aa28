// Records the fixture of the current format: `node tests/formats/record.ts`.
// Run it once for each new format. The fixture of a released format is never recorded again.
import { call, calls, Rig } from "@rienda/testing";
import { record } from "./dump.ts";

const files = {
  "rienda.yaml": "retention: 36500d\n",
  "agents/clerk.md": "---\ntools: [refund]\nmemory: shared\n---\nRefund what you are asked to.\n",
  "tools/refund.mjs": `export default {
  description: "Refunds a purchase.",
  inputSchema: { type: "object", properties: { id: { type: "string" } }, required: ["id"] },
  effect: "irreversible",
  key: ({ id }) => id,
  approval: ({ id }) => id === "gated",
  execute({ id }) {
    if (id === "lost") throw new Error("The connection broke.");
    return { refunded: id };
  },
};
`,
};

await using rig = await Rig.start({ files });
async function refund(id: string, budget = {}): Promise<string> {
  const script = rig.model.script(calls(call("refund", { id }), call("rienda_remember", { text: `Asked for ${id}` })));
  return (await rig.api.run({ agent: "clerk", input: script.input, budget })).id;
}
const tasks = {
  finished: await refund("plain"),
  parked: await refund("gated"),
  inDoubt: await refund("lost"),
  twin: await refund("lost"),
  exhausted: await refund("later", { toolCalls: 0 }),
};
await record(rig, "", { files, tasks });
