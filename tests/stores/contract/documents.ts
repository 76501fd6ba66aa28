import { mintTaskId } from "@rienda/core";
import { type DocumentKind, LISTED_KINDS } from "@rienda/engine/ports";
import { newConfigVersion } from "@rienda/engine/store/catalog";
import type { DraftView } from "@rienda/protocol/api";
import { Drafts } from "@rienda/records/drafts";
import { expect } from "vitest";
import { type ContractTest, creation, HOUR_MS, land, ROUNDS } from "./bench.ts";

const KINDS: DocumentKind[] = [...LISTED_KINDS, "agent", "contract", "secret", "draft", "given-up"];

export function documents(test: ContractTest): void {
  test("documents are written, replaced and deleted, each kind for itself", async ({ one, other }) => {
    const read = () => Promise.all(KINDS.map((kind) => other.documents.get(kind, "id")));
    await one.documents.write([]);
    for (const textOf of [(kind: string) => kind, () => "", () => null, () => null]) {
      await one.documents.write(KINDS.map((kind) => ({ kind, id: "id", text: textOf(kind) })));
      expect(await read()).toEqual(KINDS.map((kind) => textOf(kind) ?? undefined));
    }
  });

  test("all of a listed kind can be read", async ({ one }) => {
    for (const kind of LISTED_KINDS) {
      expect(await one.documents.all(kind)).toEqual(new Map());
      await one.documents.write(["a", "b:c d", "gone"].map((id) => ({ kind, id, text: kind + id })));
      await one.documents.write([{ kind, id: "gone", text: null }]);
      expect(Object.fromEntries(await one.documents.all(kind))).toEqual({ a: `${kind}a`, "b:c d": `${kind}b:c d` });
    }
  });

  test("the catalog's version comes along with every read of a task", async ({ one, other }) => {
    const { taskId } = await land(one, creation());
    await one.documents.write([
      { kind: "catalog-version", id: "", text: "v2" },
      { kind: "format", id: "", text: "2" },
    ]);
    for (const id of [taskId, mintTaskId()]) expect((await other.tasks.read(id)).configVersion).toBe("v2");
    expect(await other.documents.get("format", "")).toBe("2");
  });

  test("of two who write a document only if it is new, both then read the same", async ({ one, other }) => {
    for (let round = 0; round < ROUNDS; round++) {
      const id = `id${round}`;
      const texts = [one, other].map(async ({ documents }, at) => {
        await documents.write([{ kind: "secret", id, text: `text${at}`, onlyIfNew: true }]);
        return documents.get("secret", id);
      });
      expect((await Promise.all(texts)).join()).toBeOneOf(["text0,text0", "text1,text1"]);
    }
  });

  test("a version that is written again, as after a lost reply, is not one that a reader has seen", async ({ one }) => {
    const [first, second] = [newConfigVersion(), newConfigVersion()];
    const seen = new Set();
    for (const version of [first, second, first, first, second]) {
      await one.documents.write([version]);
      seen.add((await one.tasks.read("")).configVersion);
    }
    expect(seen.size).toBe(5);
  });

  test("a document can expire, is then new again, and lasts if it is rewritten with no end", async ({ one }) => {
    const draft = (id: string, more: object) => one.documents.write([{ kind: "draft", id, text: id, ...more }]);
    await draft("rewritten", { forMs: 20 });
    await draft("rewritten", {});
    await draft("long", { forMs: HOUR_MS });
    await draft("short", { forMs: 20.5 });
    await expect.poll(() => one.documents.get("draft", "short")).toBeUndefined();
    await draft("short", { onlyIfNew: true });
    for (const id of ["rewritten", "long", "short"]) expect(await one.documents.get("draft", id)).toBe(id);
  });

  test("of two who change one version of a draft, one does, and an expired draft leaves the list", async ({
    one,
    other,
  }) => {
    const [mine, theirs] = [new Drafts(one.documents), new Drafts(other.documents)];
    const at = (version: string) => ({ id: "d", version }) as DraftView;
    await mine.add(at("0"));
    for (let round = 0; round < ROUNDS; round++) {
      const [read] = await theirs.all();
      if (!read) throw new Error("The draft is gone.");
      const done = await Promise.all(
        [mine, theirs].map((drafts, who) => drafts.replace(read, () => at(`${round}.${who}`))),
      );
      expect(done.toSorted()).toEqual([false, true]);
      expect(await mine.all()).toEqual([at(`${round}.${done.indexOf(true)}`)]);
    }
    await one.documents.write([{ kind: "draft", id: "d", text: null }]);
    expect([await theirs.all(), await one.documents.all("draft-entry")]).toEqual([[], new Map()]);
  });

  test("nobody sees half of a write", async ({ one, other }) => {
    for (let round = 0; round < ROUNDS; round++) {
      const changes = ["a", "b", "c"].map((id) => ({ kind: "switch" as const, id, text: String(round) }));
      const [, seen] = await Promise.all([one.documents.write(changes), other.documents.all("switch")]);
      expect([...seen.values()].join("")).toBeOneOf([
        String(round).repeat(3),
        round ? String(round - 1).repeat(3) : "",
      ]);
    }
  });

  test("a Slack message is kept only for a task that exists", async ({ one }) => {
    const { taskId } = await land(one, creation());
    const ids = [taskId, mintTaskId()].map((id) => `${id.replace("task", "apr")}_1_0`);
    await one.documents.write(ids.map((id) => ({ kind: "slack-message", id, text: "place" })));
    expect(await Promise.all(ids.map((id) => one.documents.get("slack-message", id)))).toEqual(["place", undefined]);
    expect((await one.records.ofTask(taskId)).approvals).toEqual([]);
  });
}
