import { kindOf } from "@rienda/core";
import type { ApiClient, Harness } from "@rienda/testing";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { CONTROLS } from "./controls.ts";
import { KINDS } from "./kinds.ts";
import { keyFor, startStage } from "./stage.ts";

// Every kind of task meets every control. The rows are in files that `tsc` checks, so none can be left out.

const accounts: string[] = [];
const names = Object.keys(CONTROLS);
let shared: Harness;
beforeAll(async () => {
  shared = await startStage(names, accounts);
});
afterAll(() => shared?.[Symbol.asyncDispose]());

describe.each(Object.entries(CONTROLS))("%s", (name, { observe, expected, config }) => {
  let harness: Harness;
  let shop: ApiClient;
  beforeAll(async () => {
    harness = config ? await startStage(names, accounts, config) : shared;
    const roles = ["submitter", "caller", "operator", "approver"];
    shop = await keyFor(harness, `shop-${name}`, roles, { metadata: { control: name } });
  });
  afterAll(() => config && harness[Symbol.asyncDispose]());

  test.each(Object.entries(KINDS))("%s", { concurrent: Boolean(config) }, async (kind, prepare) => {
    const scene = { harness, name, shop, account: `account-${name}-${kind}` };
    accounts.push(scene.account);
    const start = await prepare(scene);
    async function startOfThatKind() {
      const work = await start();
      expect(kindOf((await harness.adapter.tasks.read(work.taskId)).state)).toBe(kind);
      return work;
    }
    expect(await observe(scene, startOfThatKind, kind)).toBe(expected[kind]);
    expect(harness.model.refusals).toEqual([]);
  });
});
