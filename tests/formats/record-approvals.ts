// Records approvals in the middle of their lives, in the current format: `node tests/formats/record-approvals.ts`.
import { Rig, until } from "@rienda/testing";
import { record } from "./dump.ts";

const files = {
  "rienda.yaml": "retention: 36500d\n",
  "policy.yaml": `rules:
  - { name: large, tool: pay, when: args.usd > 100, decision: ask, approvers: [finance], quorum: 2, escalate: { after: 1ms, to: [managers] } }
limits:
  - { tool: pay, sum: args.usd, max: 1000, window: 36500d, decision: deny }
`,
  "tools/pay.mjs": `import { z } from "zod";
export default {
  description: "Pays an invoice.",
  inputSchema: z.object({ usd: z.number(), notify: z.boolean().default(true) }),
  effect: "irreversible",
  facts: () => ({ account: "ES12", checkedAt: new Date() }),
  execute: (args) => args,
};
`,
};

await using rig = await Rig.start({ files });
const { api } = rig;
async function park(usd: number): Promise<{ id: string; taskId: string }> {
  const { id } = await api.post<{ id: string }>("/v1/tools/pay/calls", { args: { usd } });
  const approval = await api.pendingApproval(id);
  return { id: approval.id, taskId: id };
}
const approvals = { settled: await park(10), parked: await park(20), edited: await park(900) };
await api.decide(approvals.settled.id, "approve");
await api.finished(approvals.settled.taskId);
const { id, taskId } = approvals.edited;
const reaches = (type: string): Promise<unknown> =>
  until(type, async () => (await api.events(taskId)).some((event) => event.type === type));
await reaches("approval.escalated");
await api.decide(id, "approve", { args: { usd: 200 }, onBehalfOf: { id: "dee", groups: ["managers"] } });
await reaches("approval.updated");

await record(rig, "-approvals", { files, approvals });
