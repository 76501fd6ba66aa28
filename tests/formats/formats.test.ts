import { readFileSync } from "node:fs";
import { FORMAT } from "@rienda/core";
import { verifyReceipt } from "@rienda/core/receipt";
import { call, calls, Rig, SERVICES } from "@rienda/testing";
import { expect, test } from "vitest";
import { restore } from "./dump.ts";

test.each(Array.from({ length: FORMAT }, (_, index) => index + 1))(
  "what was stored in format %i opens whole, and finishes",
  async (format) => {
    const { files, tasks, commands } = JSON.parse(
      readFileSync(new URL(`format-${format}.json`, import.meta.url), "utf8"),
    );
    await using rig = await Rig.start({ files, services: [] });
    await restore(rig.redis.client, commands);
    await Promise.all(SERVICES.map((name) => rig.add(name)));
    const { api } = rig;

    expect((await api.list("/v1/tasks")).map(({ status }) => status)).toEqual([
      "failed",
      "waiting",
      "waiting",
      "waiting",
      "succeeded",
    ]);
    expect(await api.list("/v1/memory")).toHaveLength(3);
    await api.decide((await api.pendingApproval(tasks.parked)).id, "approve");
    const [doubtful] = await api.list("/v1/effects?status=in_doubt");
    await api.post(`/v1/effects/${doubtful.id}/resolution`, { outcome: "happened", result: "found" });
    await api.post(`/v1/tasks/${tasks.exhausted}/resume`, { budget: { toolCalls: 2 } });
    const again = await api.run({
      agent: "clerk",
      input: rig.model.script(calls(call("refund", { id: "plain" }))).input,
    });

    const outcomes = {};
    for (const [name, id] of Object.entries({ ...tasks, again: again.id })) {
      expect((await api.finished(id)).status).toBe("succeeded");
      expect(verifyReceipt(await api.get(`/v1/tasks/${id}/audit`))).toMatchObject({ valid: true });
      [outcomes[name]] = await api.observations(id);
    }
    expect(outcomes).toEqual({
      finished: { refunded: "plain" },
      parked: { refunded: "gated" },
      inDoubt: "found",
      twin: { duplicate: true, result: "found" },
      exhausted: { refunded: "later" },
      again: { duplicate: true, result: { refunded: "plain" } },
    });
    expect(rig.model.refusals).toEqual([]);
  },
);
