import { generateKeyPairSync } from "node:crypto";
import { join } from "node:path";
import { Folder, RIENDA } from "@rienda/testing";
import { output } from "./programs.ts";

/** It is in every file of the project that must stay out of the image. */
export const SECRET = "never-in-the-image";
const KEY = generateKeyPairSync("ed25519").privateKey.export({ type: "pkcs8", format: "pem" });

const FILES = {
  "requirements.txt": "inflection==0.5.1\n",
  "tools/plural.py": `import inflection
schema = {"name": "plural", "description": "Gives a plural.", "effect": "read", "parameters": {"type": "object", "properties": {"word": {"type": "string"}}}}
def plural(word): return inflection.pluralize(word)
`,
  "tools/newer.ts": `import { execFileSync } from "node:child_process";
import { defineTool } from "rienda";
import semver from "semver";
import { z } from "zod";
export default defineTool({
  description: "Uses a package both as a library and as a program.",
  effect: "read",
  inputSchema: z.object({}),
  execute: () => [semver.inc("1.2.3", "minor"), execFileSync("semver", ["-i", "major", "1.2.3"], { encoding: "utf8" }).trim()],
});`,
  "tools/boxed.ts": `import { defineTool } from "rienda";
import { z } from "zod";
export default defineTool({
  description: "Must run only in a sandbox.",
  effect: "read",
  inputSchema: z.object({}),
  execute: () => "ran",
});`,
  "tools/pay.ts": `import { defineTool } from "rienda";
import { z } from "zod";
export default defineTool({
  description: "Pays through the bank.",
  effect: "irreversible",
  pool: "payments",
  env: ["BANK_URL"],
  inputSchema: z.object({ invoice: z.string() }),
  key: ({ invoice }) => invoice,
  execute: async ({ invoice }) => (await fetch(process.env.BANK_URL, { method: "POST", body: invoice })).text(),
});`,
  "agents/clerk.md": "---\ndescription: Does chores\ntools: [plural, newer, addNote, pay]\n---\nDo as you are told.\n",
  "rienda.yaml": "tools: { boxed: { sandbox: { network: false } } }\n",
  ".env": `SHOP_KEY=${SECRET}\n`,
  ".env.production": `SHOP_KEY=${SECRET}\n`,
  ".npmrc": `//registry.example/:_authToken=${SECRET}\nomit-lockfile-registry-resolved=true\n`,
  "secrets/tools.env": `SHOP_KEY=${SECRET}\n`,
  "tools/_shop/.env": `SHOP_KEY=${SECRET}\n`,
  "bank/client.pem": `${SECRET}\n${KEY}`,
  "service-account.json": JSON.stringify({ id: SECRET, private_key: KEY }),
  "rienda.dump": SECRET,
  ".rienda/admin-key": SECRET,
};

/** What a user has after `rienda init`, `npm install semver`, and writing a few tools. */
export async function initProject(): Promise<Folder> {
  const project = new Folder();
  await output(process.execPath, [RIENDA, "init", project.path], { env: process.env });
  project.write(FILES);
  // Without this variable, npm would build the checkout that the project links to.
  const env = { ...process.env, RIENDA_LAUNCHER_INSTALL: "1" };
  await output("npm", ["install", "--no-audit", "semver@7.7.2"], { cwd: project.path, env });
  await output("chmod", ["600", join(project.path, "tools/newer.ts")]);
  return project;
}
