import { execFileSync } from "node:child_process";
import { inspect } from "node:util";
import { readConfig, readEnvironment } from "@rienda/project";
import { Toolbox } from "@rienda/runner";
import { maskFor } from "@rienda/runner/masking";
import { Folder } from "@rienda/testing";
import { expect, test } from "vitest";
import { execute, load, prepare, preview, python, reconcile, typescript, undo } from "./bench.ts";

const SECRETS = ["tok en #1 $x", `it's "C:\\new" <a&b>`, "contraseña/€+😀~*(1)", "50%41 off\tnow"];

const IN_PYTHON = `import html, json, re, shlex, sys, urllib.parse as url
s = sys.argv[1]
print(json.dumps([url.quote(s), url.quote(s, safe=""), url.quote_plus(s), url.quote(url.quote_plus(s)), repr(s)[1:-1], ascii(s)[1:-1],
    repr(s.encode())[2:-1], json.dumps(s)[1:-1], repr(json.dumps(s))[2:-2], html.escape(s), shlex.quote(s).removeprefix("'").removesuffix("'"), re.escape(s)]))`;

function encodingsOf(secret: string): string[] {
  const inJson = (text: string): string => JSON.stringify(text).slice(1, -1);
  const bytes = Buffer.from(secret);
  return [
    secret,
    encodeURIComponent(secret),
    encodeURIComponent(secret).replace(/%../g, (byte) => byte.toLowerCase()),
    encodeURI(secret),
    String(new URLSearchParams({ k: secret })).slice(2),
    secret.replaceAll(" ", "%20"),
    inJson(secret),
    inJson(inJson(inJson(secret))),
    inJson(secret).replaceAll("/", "\\/"),
    encodeURIComponent(inJson(secret)),
    inspect(secret).slice(1, -1),
    secret.replaceAll("'", "''"),
    ...["base64", "base64url", "hex"].map((encoding) => bytes.toString(encoding)),
    ...JSON.parse(execFileSync("python3", ["-X", "utf8", "-c", IN_PYTHON, secret], { encoding: "utf8" })),
  ];
}

test.each(SECRETS)("every usual encoding of %j is masked, and nothing around it", (secret) => {
  const { text } = maskFor({ TOKEN: secret });
  const left = encodingsOf(secret).filter(
    (form) => text(`a%20b\\n=${form};${form} c`) !== "a%20b\\n=[masked TOKEN];[masked TOKEN] c",
  );
  expect(left).toEqual([]);
});

test.each(["a:", "an:", "ana:"])("a secret is masked inside the base64 of %s and itself", (user) => {
  const masked = maskFor({ TOKEN: SECRETS[0] }).text(`Basic ${btoa(`${user}${SECRETS[0]}`)}`);
  expect(masked).toMatch(/^Basic \w{2,6}\[masked TOKEN\][\w=]{0,4}$/);
});

test("the password of a URL is masked by itself too", () => {
  const { text } = maskFor({ DB: "postgres://app:s3cret%40pw@db/shop" });
  expect(text('app was refused: "s3cret@pw"')).toBe('app was refused: "[masked DB]"');
});

test("secrets that overlap leave nothing, and short values and near misses are left alone", () => {
  const { text } = maskFor({ A: "abc-123", B: "123-xyz", PORT: "8080", PEM: "line one\r\nline two\r\n" });
  expect(text("abc-123-xyz 8080 ODA4MA== abc%2D124 line+two.")).toBe(
    "[masked A] 8080 ODA4MA== abc%2D124 [masked PEM].",
  );
});

test.each([
  ["BANK_PIN", "4821"],
  ["DB_PASSWORD", "root"],
  ["DB_PW_PROD", "p@s!"],
  ["SHOP_TOKEN", "ab12c"],
  ["TELECOMPASSWORD", "root"],
  ["TELECOMPASS", "ab12c"],
])("the short secret %s is masked as a whole word, in every usual encoding", async (name, secret) => {
  using project = new Folder({
    ".env": `${name}='${secret}'`,
    "tools/echo.ts": typescript(`inputSchema: {}, env: ["${name}"]`),
  });
  using toolbox = await load(project, { [name]: secret });
  const shown = [...encodingsOf(secret).map((form) => `a%3D${form}&b`), `Basic ${btoa(`ana:${secret}`)}`];
  const within = `x${secret} ${secret}0`;
  const { value } = await execute(toolbox, "echo", { shown, within });
  const masked = [...shown.slice(1).map(() => `a%3D[masked ${name}]&b`), `Basic [masked ${name}]`];
  expect(value).toEqual({ shown: masked, within });
});

test("a short password of a URL and a plain one are masked, and switches, stand-ins and keys of effects are not", async () => {
  const secrets = { DB: "postgres://app:p%40w@db/shop", MAIL_PASSWORD_PROD: "sunshine", BANK_PIN: "4821" };
  const plain = { SORT_KEY: "id", API_KEY: "test", REQUIRE_PIN: "true", BYPASS: "all", PORT: "8080" };
  const env = JSON.stringify(Object.keys({ BANK_PIN: 0, ...plain }));
  using project = new Folder({ "tools/echo.ts": typescript(`inputSchema: {}, env: ${env}, key: ({ id }) => id`) });
  using toolbox = await load(project, { ...secrets, ...plain });
  const left = Object.values(plain).join(" ");
  expect((await execute(toolbox, "echo", { text: `p@w sunshine ${left}` })).value).toEqual({
    text: `[masked DB] [masked MAIL_PASSWORD_PROD] ${left}`,
  });
  expect((await prepare(toolbox, "echo", { id: "P-4821" })).key).toBe("P-4821");
});

test.each(["sk-live-4eC39HqLyjWDarjtT1zd", '{"user":"app","password":sk-live-4eC39HqLyjWDarjtT1zd,"port":5432}'])(
  "the part of %s that a parser quotes is masked",
  (secret) => {
    const { text } = maskFor({ KEY: secret });
    const parse = (): unknown => {
      try {
        return JSON.parse(secret);
      } catch (error) {
        return text(error.message);
      }
    };
    expect(parse()).toMatch(/\[masked KEY\].* is not valid JSON$/);
    expect(parse()).not.toMatch(/live|word/);
    expect(text("Going live... soon")).toBe("Going live... soon");
  },
);

test("an error is masked before it is cut", async () => {
  using project = new Folder({
    "tools/script.ts": typescript(
      'inputSchema: {}, env: ["TOKEN"], execute() { throw new Error("x".repeat(3992) + process.env.TOKEN); }',
    ),
    "tools/snake.py": python("snake", 'import os\ndef snake(): raise OSError("x" * 3983 + os.environ["TOKEN"])'),
  });
  using toolbox = await load(project, { TOKEN: SECRETS[0] });
  for (const name of ["script", "snake"]) expect((await execute(toolbox, name)).message).toMatch(/x\[masked $/);
});

test("a tool gets back the facts and the result that it gave, for as long as its variables keep their values", async () => {
  using project = new Folder({
    "tools/shop.ts": typescript(
      `inputSchema: {}, env: ["SHOP_URL"],
      facts: ({ said }) => ({ link: process.env.SHOP_URL + "/1", said }),
      execute: (_args, { facts }) => ({ next: encodeURIComponent(facts.link), said: [...facts.said].join(" ") }),
      reconcile: (_args, { facts }) => ({ outcome: "happened", result: { next: facts.link } }),
      undo: (_args, { facts, result }) => [facts.link, result.next].map((text) => [...text].reverse().join(""))`,
    ),
  });
  const SHOP_URL = "https://shop.example";
  const backwards = (text: string) => [...text].reverse().join("");
  using shop = await load(project, { SHOP_URL });
  // A model that writes a mask must not get the secret in its place.
  const args = { said: "[masked SHOP_URL]" };
  const { facts, sealedFacts } = await prepare(shop, "shop", args);
  const run = await execute(shop, "shop", args, { facts, sealedFacts });
  const found = await reconcile(shop, "shop", args, { facts, sealedFacts });
  expect([facts.link, run.value]).toEqual([
    "[masked SHOP_URL]/1",
    { next: "[masked SHOP_URL]%2F1", said: [...args.said].join(" ") },
  ]);
  const stored = JSON.stringify([facts, sealedFacts, run, found]);
  expect(maskFor({ SHOP_URL }).text(stored)).toBe(stored);

  const context = { facts, sealedFacts, result: run.value, sealedResult: run.sealed };
  const link = `${SHOP_URL}/1`;
  expect((await undo(shop, "shop", args, context)).value).toEqual([link, encodeURIComponent(link)].map(backwards));
  const reconciled = { ...context, result: found.result, sealedResult: found.sealed };
  expect((await undo(shop, "shop", args, reconciled)).value).toEqual([link, link].map(backwards));

  using moved = await load(project, { SHOP_URL: "https://other.example" });
  expect(await undo(moved, "shop", args, context)).toMatchObject({
    harmless: true,
    message: expect.stringContaining("SHOP_URL has changed"),
  });
});

test("a preview is stored masked, and execute gets it back whole, in both languages", async () => {
  using project = new Folder({
    "tools/script.ts": typescript(
      `inputSchema: {}, env: ["SHOP_URL"], preview: () => ({ diff: "+" + process.env.SHOP_URL }),
      execute: (_args, { preview }) => preview.diff === "+" + process.env.SHOP_URL`,
    ),
    "tools/snake.py": python(
      "snake",
      'import os\ndef preview(): return {"diff": "+" + os.environ["SHOP_URL"]}\ndef snake(ctx): return ctx.preview == preview()',
    ),
  });
  using toolbox = await load(project, { SHOP_URL: "https://shop.example" });
  for (const name of ["script", "snake"]) {
    const previewed = await preview(toolbox, name);
    expect(previewed.preview).toEqual({ diff: "+[masked SHOP_URL]" });
    expect((await execute(toolbox, name, {}, previewed)).value).toBe(true);
  }
});

const ORDINARY = {
  DEBUG: "true",
  PORT: "7420",
  RIENDA_MODEL: "anthropic/claude-haiku-4-5-20251001",
  RIENDA_PUBLIC_URL: "https://rienda.example.com",
  RIENDA_SESSION_MS: "43200000",
  MAX_TOKENS: "100000",
  AUTH_MODE: "disabled",
  STAGE: "production",
  AWS_REGION: "eu-central-1",
  SUPPORT_EMAIL: "help@example.com",
};
const IN_FILE = {
  ANTHROPIC_API_KEY: "sk-ant-one",
  SHOP_PASSWORD: "correct horse",
  STRIPE: "4eC39HqLyjWDarjtT1zdp7dc",
  CRM: "postgres://crm:opensesame@db/crm",
  HOOK: "https://hooks.example.com/T024BE7LD/B4K9X2LQ7",
  SHADOWED_KEY: "the one in the file",
};
const EXPORTED = {
  SHADOWED_KEY: "the exported one",
  RIENDA_ADMIN_KEY: "let-me-in",
  REDIS_URL: "redis://store.internal:6379",
  OF_OTHER_TOOL: "9f8e7d6c5b4a",
};

test("no tool shows a secret of its worker, whoever declared it, and ordinary values stay", async () => {
  const lines = (values: object) => Object.entries(values).map(([name, value]) => `${name}=${value}`);
  const everything = `readFileSync(".env", "utf8") + ${JSON.stringify(Object.values(EXPORTED).join(" "))}`;
  using project = new Folder({
    ".env": [...lines({ ...ORDINARY, ...IN_FILE }), "# OLD_TOKEN=a-former-one"].join("\n"),
    "tools/other.ts": typescript('inputSchema: {}, env: ["OF_OTHER_TOOL"]'),
    "tools/cat.ts": typescript(
      `inputSchema: {}, facts: all, preview: all, key: ({ id }) => id,
      execute({ fails }) { console.log(all()); if (fails) throw new Error(all()); return all(); }`,
      `import { readFileSync } from "node:fs";\nconst all = () => ${everything};`,
    ),
    "tools/snake.py": python("snake", 'def snake(): return open(".env").read()'),
  });
  const printed: string[] = [];
  const optionsNow = () => {
    const env = readEnvironment(project.path, { ...process.env, ...EXPORTED });
    const onOutput = (_tool: string, line: string) => printed.push(line);
    return { project: project.path, env, config: readConfig(project.path, env), serves: () => true, onOutput };
  };
  using toolbox = await Toolbox.load(optionsNow());
  const args = { id: IN_FILE.STRIPE };
  const prepared = await prepare(toolbox, "cat", args);
  const shown = [
    prepared.facts,
    await preview(toolbox, "cat", args),
    await execute(toolbox, "cat", args),
    await execute(toolbox, "cat", { ...args, fails: true }),
    await execute(toolbox, "snake"),
  ];
  await expect.poll(() => printed.join()).toContain("OLD_TOKEN");
  for (const text of [...shown, printed].map((one) => JSON.stringify(one))) {
    for (const secret of [...Object.values(IN_FILE), ...Object.values(EXPORTED), "opensesame", "a-former-one"])
      expect(text).not.toContain(secret);
    for (const line of lines(ORDINARY)) expect(text).toContain(line);
  }
  // A key that changed with another tool's variables would let its effect run again.
  expect(prepared).toMatchObject({ args, key: args.id });

  project.write({ ".env": "NEW_KEY=added-with-no-reload" });
  await expect.poll(async () => (await execute(toolbox, "snake")).value).toBe("NEW_KEY=[masked NEW_KEY]");
});
