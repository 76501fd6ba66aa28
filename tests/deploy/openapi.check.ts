import { join } from "node:path";
import { Child, call, calls, Rig } from "@rienda/testing";
import { expect, test } from "vitest";
import { ensureVenv } from "../../infra/toolchain/venv.mjs";
import { BASIC_PROJECT, tool } from "../e2e/workbench.ts";

const files = {
  ...BASIC_PROJECT,
  "agents/keeper.md": "---\nmemory: shared\naskHuman: true\ntools: [pay, lose]\n---\nAnswer.",
  "tools/lose.ts": tool(
    'effect: "irreversible", approval: false, inputSchema: z.object({}), execute() { throw new Error("Lost."); }',
  ),
};

const CONFIG = `
[parameters]
"query.wait" = 0

# 422 is for what no schema can know, such as which agents exist.
[checks.positive_data_acceptance]
expected-statuses = ["2xx", "401", "403", "404", "409", "422"]

# Their rules span fields: at least one filter, a last message that is the user's, and MCP's own protocol.
[[operations]]
include-operation-id = ["eraseNotes", "sendChatMessage", "mcp"]
checks.positive_data_acceptance.expected-statuses = ["2xx", "400", "403", "406", "422"]

# The document cannot say that a costUsd past 2^53 is refused as a long number, or a form's field whose name has control characters.
[[operations]]
include-operation-id = ["resumeTask", "uploadFile"]
checks.positive_data_acceptance.expected-statuses = ["2xx", "400", "403", "404", "409", "422"]
`;

test("Schemathesis finds no fault between the API and its OpenAPI document", async () => {
  const venv = await ensureVenv(["schemathesis==4.32.5"]);
  await using rig = await Rig.start({ files, env: { RIENDA_AUTHORING: "true", RIENDA_RATE_LIMIT: "100000" } });
  // So that every list has something in it.
  const made = calls(
    call("pay", { amount: 1 }),
    call("lose"),
    call("rienda_remember", { text: "x" }),
    call("rienda_ask_human", { question: "?" }),
  );
  await rig.api.run({ agent: "keeper", input: rig.model.script(made).input });
  rig.project.write({ "schemathesis.toml": CONFIG });

  const options = [
    "--checks",
    "all",
    "--seed",
    "1",
    "--max-examples",
    "40",
    "--header",
    `Authorization: Bearer ${rig.api.key}`,
  ];
  const run = new Child(join(venv, "bin/schemathesis"), ["run", `${rig.api.url}/openapi.json`, ...options], {
    cwd: rig.project.path,
  });
  expect(await run.exited, run.output).toBe(0);
  expect(rig.logs).not.toContain("A request failed");
});
