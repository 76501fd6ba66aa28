import { Folder } from "@rienda/testing";
import { afterAll, describe, expect, test } from "vitest";
import { execute, load, prepare, python, reconcile, typescript, undo } from "./bench.ts";

const LONG = "1234567890123456789";
const ACCOUNT = "acct-123456";
const INT64 = '{"type": "integer", "maximum": 9223372036854775807}';

const project = new Folder({
  "tools/computed.ts": typescript(
    `env: ["ACCOUNT"],
    inputSchema: z.strictObject({
      euros: z.number().transform((euros) => euros * 100),
      notify: z.boolean().default(true),
      ref: id(), at: z.date().default(() => new Date()), side: z.number().default(() => Math.round(Math.random())),
      lines: z.array(z.object({ id: id() })).default([]),
      from: z.string().default(process.env.ACCOUNT), shares: z.record(z.string(), z.number()).optional(),
    }),
    key: ({ ref }) => ref,
    execute: (args, ctx) => ({ ...args, year: args.at.getFullYear() > 2000, from: args.from.length, ctx: "approvedArgs" in ctx }),
    reconcile: ({ ref }) => ({ outcome: "happened", result: ref })`,
    "const id = () => z.string().default(() => crypto.randomUUID());",
  ),
  "tools/unsteady.ts": typescript(
    `inputSchema: z.object({ ref: z.string().default(() => crypto.randomUUID()), salt: z.string().prefault("s").transform((s) => s + Math.random()) }),
    reconcile: ({ ref }) => ({ outcome: "happened", result: ref })`,
  ),
  "tools/lazy.ts": typescript(`inputSchema: {}, *execute() { yield 1; yield 2; }, async *undo() { yield 3; yield 4; }`),
  "tools/http.ts": typescript(`inputSchema: {}, execute: ({ status }) => new Response("", { status })`),
  "tools/sdk.ts": typescript(
    "inputSchema: zodSchema(z.object({ id: z.number().optional(), notify: z.boolean().default(true) }))",
    `import { zodSchema } from ${JSON.stringify(import.meta.resolve("ai"))};`,
  ),
  "tools/plain.ts": typescript(`inputSchema: { properties: { id: ${INT64}, notify: { default: true } } }`),
  "tools/numbers.ts": typescript(
    `inputSchema: z.object({
      plain: z.number(), int: z.int(), either: z.union([z.number(), z.boolean()]), coerced: z.coerce.number(), coercedInt: z.coerce.number().int(),
      scaled: z.coerce.number().transform((n) => n / 100), back: z.coerce.number().transform(String), moved: z.string().transform((s) => ({ n: Number(s) })),
      list: z.array(z.coerce.number()), text: z.string(), big: z.coerce.bigint(), short: z.string().max(3), rounded: z.string(),
    }).partial(),
    key: ({ big, rounded }) => big ?? Number(rounded ?? 1), facts: ({ big }) => ({ big })`,
  ),
  "tools/signature.py": python(
    "signature",
    `import datetime, os, uuid
def signature(to, ctx, notify=True, ref=uuid.uuid4(), at=datetime.datetime.now(), unset=object(), account=os.environ["ACCOUNT"]):
    return [ref.hex, at.isoformat(), len(account), "approvedArgs" in ctx]
def reconcile(ref): return {"outcome": "happened", "result": ref}`,
  ),
  "tools/typed.py": python(
    "typed",
    `from typing import Optional
def typed(whole: int = 0, part: Optional[float] = None, many: "dict[str, int]" = {}, text: int = 0, id=0): return [int(text), {int(text): 1}]
def key(text): return int(text)
def facts(text): return {"id": int(text)}`,
    `{"properties": {"text": {"type": "string"}, "id": ${INT64}}}`,
  ),
});
// The second stands for another worker, or for the same one after a restart.
const [toolbox, other] = await Promise.all([load(project, { ACCOUNT }), load(project, { ACCOUNT })]);
afterAll(() => {
  for (const resource of [toolbox, other, project]) resource[Symbol.dispose]();
});

describe("effective arguments", () => {
  test.each([
    ["sdk", { notify: true }],
    // Nothing applies a plain JSON Schema's default, so nobody is shown one.
    ["plain", {}],
  ])("%s is shown what it receives", async (name, args) => {
    expect((await prepare(toolbox, name)).args).toEqual(args);
    expect((await execute(toolbox, name, {}, { approvedArgs: args })).value).toEqual(args);
  });

  test("computed defaults run as they were approved, at any depth and in any runner", async () => {
    const raw = { euros: 9, lines: [{}, { id: "mine" }], shares: { [ACCOUNT]: 1 } };
    const shown = await prepare(toolbox, "computed", raw);
    expect(shown.args).toMatchObject({ euros: 900, notify: true, from: "[masked ACCOUNT]" });
    const context = { approvedArgs: shown.args };
    const value = { ...shown.args, year: true, from: ACCOUNT.length, ctx: false };
    for (let round = 0; round < 8; round++) {
      expect(await prepare(other, "computed", raw, context)).toEqual(shown);
      expect(await execute(other, "computed", raw, context)).toEqual({ kind: "returned", value });
    }
    expect(await reconcile(other, "computed", raw, context)).toMatchObject({ result: shown.args.ref });
  });

  test("a computed default is no part of the contract, and a constant one is", () => {
    const [first, second] = [toolbox, other].map((loaded) => loaded.get("computed").listing);
    const { ref, notify } = first.inputSchema.properties;
    expect([ref, notify]).toEqual([{ type: "string" }, { type: "boolean", default: true }]);
    const contracts = [toolbox, other].map((loaded) => loaded.get("unsteady").listing.contract);
    expect([first.codeHash, contracts[0]]).toEqual([second.codeHash, contracts[1]]);
  });

  test("what cannot be pinned is asked about again, never runs, and is still reconciled", async () => {
    const { args } = await prepare(toolbox, "unsteady");
    const context = { approvedArgs: args };
    const again = await prepare(toolbox, "unsteady", {}, context);
    expect(again.args).toEqual({ ref: args.ref, salt: expect.not.stringContaining(args.salt) });
    expect(await execute(toolbox, "unsteady", {}, context)).toEqual({
      kind: "not_started",
      message: expect.stringMatching(/gives salt another value than people approved.*plain default/),
    });
    expect(await reconcile(toolbox, "unsteady", {}, context)).toMatchObject({ result: args.ref });
  });

  test("arguments that no longer fit a JSON schema reach neither reconcile nor an undo", async () => {
    const old = { text: 5 };
    expect(await reconcile(toolbox, "typed", old)).toMatchObject({
      outcome: "unknown",
      note: expect.stringContaining("no longer fit"),
    });
    const refused = await prepare(toolbox, "typed", old, { facts: null, result: null });
    expect(refused.observation.error.code).toBe("invalid_args");
  });

  test("a mask is never passed to a tool as a value", async () => {
    const { args } = await prepare(toolbox, "computed", { euros: 1 });
    const approvedArgs = { ...args, ref: "[masked ACCOUNT]-1" };
    expect(await execute(toolbox, "computed", { euros: 1 }, { approvedArgs })).toMatchObject({ kind: "not_started" });
  });

  test("a Python function's defaults are shown, and run as approved with their own types", async () => {
    const raw = { to: "ana" };
    const shown = await prepare(toolbox, "signature", raw);
    expect(shown.args).toMatchObject({ to: "ana", notify: true, account: "[masked ACCOUNT]" });
    expect((await prepare(other, "signature", raw)).args.ref).not.toBe(shown.args.ref);
    const context = { approvedArgs: shown.args };
    expect(await prepare(other, "signature", raw, context)).toEqual(shown);
    const { ref, at } = shown.args;
    const value = [ref.replaceAll("-", ""), at, ACCOUNT.length, false];
    expect((await execute(other, "signature", raw, context)).value).toEqual(value);
    expect(await reconcile(other, "signature", raw, context)).toMatchObject({ result: ref });
    expect(await execute(other, "signature", { to: "bob" }, context)).toEqual({
      kind: "not_started",
      message: expect.stringContaining("gives to another value"),
    });
    const allowed = { ...context, approvedBy: "policy" };
    expect((await execute(other, "signature", { to: "bob" }, allowed)).value).toEqual(value);
  });
});

test("a generator runs to its end before it counts as done", async () => {
  expect([(await execute(toolbox, "lazy")).value, (await undo(toolbox, "lazy")).value]).toEqual([2, 4]);
});

test("an HTTP error that a tool returns is no success, and no proof that nothing happened", async () => {
  expect(await execute(toolbox, "http", { status: 201 })).toMatchObject({ kind: "returned" });
  const refused = { kind: "threw", harmless: false, message: expect.stringContaining("402") };
  expect(await execute(toolbox, "http", { status: 402 })).toMatchObject(refused);
});

describe("long numbers", () => {
  test.each([
    ...["plain", "int", "either", "coerced", "coercedInt", "scaled", "back", "moved"].map((name) => [
      "numbers",
      name,
      { [name]: LONG },
    ]),
    ["numbers", "list.1", { list: [1, "0.123456789012345678"] }],
    ["sdk", "id", { id: LONG }],
    ["typed", "whole", { whole: LONG }],
    ["typed", "part", { part: LONG }],
    ["typed", "many.a", { many: { a: LONG } }],
  ])("%s refuses one in %s", async (name, path, args) => {
    expect((await prepare(toolbox, name, args)).observation.error).toEqual({
      code: "invalid_args",
      message: expect.stringMatching(`${path} is too long.*declare a string`),
    });
    if (name !== "typed") expect(await execute(toolbox, name, args)).toMatchObject({ kind: "not_started" });
  });

  test("a string's own mistake is not blamed on its length, and a short number is still coerced", async () => {
    expect((await prepare(toolbox, "numbers", { short: LONG })).observation.error.message).toMatch(/<=3 characters/);
    expect((await prepare(toolbox, "numbers", { coerced: "12" })).args).toEqual({ coerced: 12 });
  });

  test("arguments, keys, facts and results keep every digit", async () => {
    const args = { text: LONG, big: LONG };
    expect(await prepare(toolbox, "numbers", args)).toMatchObject({ args, key: LONG, facts: { big: LONG } });
    expect((await execute(toolbox, "numbers", args)).value).toEqual(args);
    expect(await prepare(toolbox, "typed", { text: LONG })).toMatchObject({ key: LONG, facts: { id: LONG } });
    expect((await execute(toolbox, "typed", { text: LONG })).value).toEqual([LONG, { [LONG]: 1 }]);
  });

  test("a key that was rounded is refused, because other ids share it", async () => {
    expect((await prepare(toolbox, "numbers", { rounded: LONG })).observation.error).toEqual({
      code: "policy_error",
      message: expect.stringContaining("Return a string or a bigint"),
    });
  });

  test.each(["plain", "typed"])("the bounds in the schema of %s stay numbers", (name) => {
    expect(toolbox.get(name)?.listing.inputSchema.properties.id.maximum).toBe(2 ** 63);
  });
});
