import { randomBytes } from "node:crypto";
import { memorySpace, subjectOf } from "@rienda/core";
import { OF_TASK } from "@rienda/engine/ports";
import { expect } from "vitest";
import {
  busyTask,
  type ContractTest,
  creation,
  delivery,
  HOUR_MS,
  holder,
  idsOf,
  land,
  relyingOn,
  scanAll,
  written,
} from "./bench.ts";

const TEXTS = {
  NUL: "a\u0000b\\u0000",
  "a lone surrogate": "a\ud800b\udc00",
  "quotes and patterns": `'"\\%_*?[{rienda}]: $1 \r\n\u2028 e\u0301 🐎`,
  // Random, so that no store can compress it to fit an index.
  "a very long value": randomBytes(30_000).toString("base64"),
};

/** Hashes are of the text, so a store must give back the same keys in the same order, and the same numbers. */
function expectSameJson(actual: unknown, expected: unknown): void {
  expect(JSON.stringify(actual)).toBe(JSON.stringify(expected));
}

export function awkwardText(test: ContractTest): void {
  for (const [name, text] of Object.entries(TEXTS)) {
    test(`${name} comes back as it was, from wherever users and models can put it`, async ({ one, other }) => {
      const metadata = { [text]: text, zebra: 1e21, b: 0.1, aa: [5e-324, { z: null, a: -1 }] };
      const commits = busyTask({ owner: text, memoryScope: text, input: text, metadata }, text);
      const { taskId, state } = await land(one, ...commits);
      const inThread = await land(one, creation({ owner: text, threadId: text }));

      expectSameJson((await other.tasks.read(taskId)).state, state);
      const events = commits.flatMap((commit) => commit.events);
      expectSameJson((await other.tasks.journal(taskId, 0)).events, events);
      for (const collection of [...OF_TASK, "notes"] as const) {
        const [record] = written(collection, commits);
        expect(await scanAll(other, collection)).toEqual([record]);
      }
      expectSameJson((await scanAll(other, "approvals"))[0]?.metadata, metadata);

      const found = async (collection: "tasks" | "notes", facet: string, value = text) =>
        idsOf(await scanAll(other, collection, { where: [[facet, value]] }));
      expect(await found("tasks", "owner")).toEqual([taskId, inThread.taskId]);
      expect(await found("tasks", "threadId")).toContain(inThread.taskId);
      expect(await found("notes", "memoryScope")).toHaveLength(1);
      expect(await found("notes", "space", memorySpace(subjectOf(state)))).toHaveLength(1);

      const notifications = await other.outbox.takeNotifications(10, HOUR_MS);
      const announced = commits.flatMap((commit) => commit.notifications);
      expect(announced).not.toEqual([]);
      for (const { seq, news } of announced) expectSameJson(notifications.find((it) => it.seq === seq)?.news, news);
      const sent = delivery(taskId, 1, { data: metadata });
      await one.outbox.save([sent]);
      expectSameJson((await other.outbox.takeDeliveries("1", 1, HOUR_MS))[0]?.data, metadata);
    });

    test(`a key whose result holds ${name} can be relied on as it was read`, async ({ one, other }) => {
      const done = holder("eff_a", { status: "done", result: { zebra: text, [text]: 1, a: 1e21 } });
      await land(one, { ...creation(), sharedKeys: new Map([["key", done]]) });
      const { sharedKeys } = await other.tasks.look({ keys: ["key"] });
      expectSameJson(sharedKeys.get("key")?.result, done.result);
      await land(other, relyingOn(creation(), { sharedKeys }));
    });

    test(`a document and a hint can hold ${name}`, async ({ one, other }) => {
      // Both are well-formed text: whatever may not be goes into them as JSON.
      const whole = text.isWellFormed() ? text : JSON.stringify(text);
      const ids = ["__proto__", "a:b c", "%", "é"];
      for (const kind of ["source", "draft"] as const) {
        await one.documents.write(ids.map((id) => ({ kind, id, text: id + whole })));
        for (const id of ids) expect(await other.documents.get(kind, id)).toBe(id + whole);
      }
      expect(await other.documents.all("source")).toEqual(new Map(ids.map((id) => [id, id + whole])));

      const heard = Promise.withResolvers<string>();
      using subscription = other.hints.subscribe("text", (message) => message && heard.resolve(message));
      await subscription.ready;
      one.hints.publish("text", whole);
      expect(await heard.promise).toBe(whole);
    });
  }

  test("an id that a caller made up is simply not found", async ({ one }) => {
    for (const text of Object.values(TEXTS)) {
      expect(await one.documents.get("draft", text)).toBeUndefined();
      expect((await one.tasks.read(text)).state).toBeUndefined();
      expect(await scanAll(one, "effects", { taskId: text })).toEqual([]);
      expect(await scanAll(one, "effects", { where: [["tool", text]] })).toEqual([]);
    }
  });
}
