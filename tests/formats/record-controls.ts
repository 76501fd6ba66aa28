// Records the current format's fixture of pauses, quotas and undos: `node tests/formats/record-controls.ts`.
// The fixture of a released format is never recorded again.
import { Rig, until } from "@rienda/testing";
import { record } from "./dump.ts";

const files = {
  "rienda.yaml": "retention: 36500d\nquotas: [{ name: one, running: 1 }]\n",
  "agents/clerk.md": "Answer in a word.\n",
  "tools/pay.mjs": `export default {
  description: "Pays an invoice.",
  inputSchema: { type: "object", properties: { id: { type: "string" } }, required: ["id"] },
  effect: "irreversible",
  key: ({ id }) => id,
  approval: false,
  execute: ({ id }) => ({ paid: id }),
  undo: (_args, { result }) => ({ returned: result.paid }),
};
`,
};

await using rig = await Rig.start({ files });
const { api } = rig;
const start = async (path: string, body = {}): Promise<string> => (await api.post<{ id: string }>(path, body)).id;
const pay = async (id: string): Promise<string> =>
  (await api.settled(await start("/v1/tools/pay/calls", { args: { id } }))).id;
async function askToUndo(taskId: string): Promise<string> {
  const [effect] = await api.effects(taskId);
  return (await api.settled(await start(`/v1/effects/${effect?.id}/undo`))).id;
}

const undone = await pay("undone");
const undo = await askToUndo(undone);
await api.decide((await api.pendingApproval(undo)).id, "approve");
await api.finished(undo);
const parkedUndo = await askToUndo(await pay("wrong"));
const pause = await start("/v1/pauses", { reason: "The bank is down.", tool: "pay" });
const paused = await pay("late");
await rig.service("orchestrator").child.stop("SIGTERM");
const [first, queued] = [
  await start("/v1/tasks", { agent: "clerk", input: "1" }),
  await start("/v1/tasks", { agent: "clerk", input: "2" }),
];
await until("a place to be taken", async () => (await rig.redis.jobsWaitingIn("steps")) > 0);

await record(rig, "-controls", {
  files,
  pause,
  tasks: { undone, parkedUndo, paused, first, queued },
});
