import { Harness, serve, until } from "@rienda/testing";
import { expect, test } from "vitest";
import { Bank, CLERK } from "./bank.ts";

const webhooks = (...entries: [url: string, events: string][]) => ({
  "rienda.yaml": JSON.stringify({
    webhooks: entries.map(([url, events]) => ({ url, events, secret: `whsec_${"A".repeat(32)}` })),
  }),
});

test("what was pending for a webhook reaches its new address, and no receiver that has it or does not want it", async () => {
  const taken: string[] = [];
  await using receiver = await serve(({ path, body }) => {
    if (path === "/typo") return { status: 404 };
    taken.push(`${path} ${JSON.parse(body).type}`);
    return { status: 200 };
  });
  const at = (path: string) => `${receiver.url}${path}`;
  await using harness = await Harness.start({
    tools: new Bank().tools,
    files: { ...CLERK, ...webhooks([at("/typo"), "task.*"], [at("/audit"), "task.*"]) },
  });
  const { api, adapter } = harness;
  await api.run({ agent: "clerk", input: harness.model.script({ text: "done" }).input });
  const statuses = async () => (await api.list("/v1/deliveries")).map(({ status }) => status).sort();
  await expect.poll(statuses).toEqual(["delivered", "pending"]);
  const [{ id }] = await api.list("/v1/deliveries?status=pending");

  harness.project.write(webhooks([at("/shop"), "task.*"], [at("/audit"), "task.*"], [at("/desk"), "approval.*"]));
  await harness.service("approvals").restart();
  await expect.poll(statuses).toEqual(["delivered", "delivered", "pending"]);

  await adapter.outbox.save([{ ...(await adapter.records.get("deliveries", id)), nextAttemptAt: 0 }]);
  await harness.service("approvals").reload();
  const failed = await until("the old one to fail", async () => (await api.list("/v1/deliveries?status=failed"))[0]);
  expect(failed.attempts.at(-1).error).toContain("No receiver in rienda.yaml");
  expect(taken).toEqual(["/audit task.succeeded", "/shop task.succeeded"]);
});
