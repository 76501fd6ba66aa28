import type { LossSign, Pause } from "@rienda/protocol";
import { Child, call, calls, type Folder, Rig, until } from "@rienda/testing";
import { expect } from "vitest";
import { BASIC_PROJECT, toolsRun } from "../e2e/workbench.ts";

/** After a loss, a call waits out the time-outs of a try that may have been lost, so this one's is short. */
const PROJECT = {
  ...BASIC_PROJECT,
  "tools/pay.ts": BASIC_PROJECT["tools/pay.ts"].replace("effect:", 'timeout: "5s", effect:'),
};

/**
 * Parks a task, lets `meanwhile` happen, and sees it and a new one through with nothing repeated.
 * `sign` is what Rienda should see of lost history. Without one, it must not pause.
 */
export async function parkAndFinish(
  resources: AsyncDisposableStack,
  env: object,
  meanwhile = async (_rig: Rig) => {},
  sign?: LossSign,
): Promise<Rig> {
  const rig = resources.use(
    await Rig.start({ store: "redis", files: PROJECT, env: { RIENDA_LEASE_MS: "2000", ...env } }),
  );
  const submit = () =>
    rig.api.run({ agent: "worker", input: rig.model.script(calls(call("ping"), call("pay", { amount: 1 }))).input });
  const parked = await submit();
  await meanwhile(rig);
  if (sign) await endPause(rig, sign);
  await until("the decision", async () => (await rig.api.decide(parked.waitingOn[0].id, "approve")).status === 200);
  if (sign) await settleDoubt(rig, parked.id);
  expect([(await rig.api.finished(parked.id)).status, toolsRun(rig, parked.id)]).toEqual([
    "succeeded",
    ["pay", "ping"],
  ]);
  expect((await submit()).status).toBe("waiting");
  expect(await rig.api.list("/v1/pauses")).toEqual([]);
  return rig;
}

async function endPause({ api }: Rig, sign: LossSign): Promise<void> {
  const pause = await until("Rienda's pause", async () => (await api.list<Pause>("/v1/pauses"))[0]);
  expect(pause).toMatchObject({ by: "rienda", lostHistory: { signs: expect.arrayContaining([sign]) } });
  await until("its end", async () => [204, 404].includes((await api.send("DELETE", `/v1/pauses/${pause.id}`)).status));
}

/** The task was open at the loss, so its effect runs only once a person says that it has not. */
async function settleDoubt(rig: Rig, taskId: string): Promise<void> {
  const { id, doubt } = await until("the doubt", async () =>
    (await rig.api.effects(taskId)).find(({ doubt }) => doubt),
  );
  expect(toolsRun(rig, taskId)).toEqual(["ping"]);
  await rig.api.ok("POST", `/v1/effects/${id}/resolution`, { outcome: "did_not_happen", doubtId: doubt?.id });
}

/** Writes a self-signed cert.pem, and its key.pem. */
export async function makeCertificate(folder: Folder, name: string): Promise<void> {
  const request = `req -x509 -newkey rsa:2048 -nodes -days 1 -keyout key.pem -out cert.pem -subj /CN=store -addext subjectAltName=${name}`;
  expect(await new Child("openssl", request.split(" "), { cwd: folder.path }).exited).toBe(0);
}
