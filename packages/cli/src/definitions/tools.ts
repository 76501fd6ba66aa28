import { Argument, type Command, Option } from "commander";
import { json, wholeNumber, withJson } from "../options.ts";

export function addToolCommands(program: Command): void {
  program
    .command("mcp")
    .description("serve the project's tools over MCP on standard input and output, under its policy")
    .option("--project <dir>", "the folder whose .env or running `rienda dev` says where to connect")
    .action(async (options) => (await import("../commands/mcp.ts")).mcp(options));

  const tools = program.command("tools").description("list, show, switch, call and generate tools");
  const toolCommands = (): Promise<typeof import("../commands/tools.ts")> => import("../commands/tools.ts");
  withJson(tools, "list", "list tools, and files that failed to load", true).action(async (options) =>
    (await toolCommands()).list(options),
  );
  withJson(tools, "show <name>", "show a tool's settings, schema and source").action(async (name, options) =>
    (await toolCommands()).show(name, options),
  );
  withJson(tools, "enable <name>", "let a tool be offered and run").action(async (name, options) =>
    (await toolCommands()).set(name, { enabled: true }, options),
  );
  withJson(tools, "disable <name>", "neither offer nor run a tool").action(async (name, options) =>
    (await toolCommands()).set(name, { enabled: false }, options),
  );
  withJson(tools, "postprocess <name>", "say whether the model sees a tool's result before the task ends")
    .addArgument(
      new Argument("<setting>", "`default` lets the project's files decide").choices(["on", "off", "default"]),
    )
    .action(async (name, setting, options) =>
      (await toolCommands()).set(name, { postprocess: setting === "default" ? null : setting === "on" }, options),
    );
  withJson(tools, "call <name>", "call one tool by itself, under the same policy")
    .argument("[args]", "a JSON object", json)
    .option("--metadata <json>", "data for the tool and policy", json)
    .option("--idempotency-key <key>", "repeating it gives the same call")
    .action(async (name, args, options) => (await toolCommands()).call(name, args, options));
  const draftCommands = (): Promise<typeof import("../commands/drafts.ts")> => import("../commands/drafts.ts");
  withJson(tools, "generate <description>", "have the model write a draft of a tool; nothing is executed")
    .addOption(
      new Option("--language <language>", "what to write it in (default: typescript)").choices([
        "typescript",
        "python",
      ]),
    )
    .option("--name <name>", "the tool's name")
    .action(async (description, options) => (await draftCommands()).generate(description, options));
  const ifVersion = (command: Command): Command =>
    command.option("--if-version <version>", "do nothing if the draft has changed since you read this version");
  withJson(tools, "drafts", "list drafts, newest first")
    .option("--limit <number>", "how many to show", wholeNumber, 20)
    .option("--cursor <cursor>", "where an earlier list left off")
    .action(async (options) => (await draftCommands()).list(options));
  ifVersion(withJson(tools, "discard <id>", "discard a draft")).action(async (id, options) =>
    (await draftCommands()).discard(id, options),
  );
  ifVersion(withJson(tools, "draft <id>", "show a draft, or change it"))
    .option("--ask <change>", "have the model change it")
    .option("--file <path>", "replace its source with this file")
    .option("--name <name>", "rename it")
    .action(async (id, options) => (await draftCommands()).revise(id, options));
  ifVersion(withJson(tools, "activate <id>", "have a tool worker load a draft, and write it into tools/ if it loads"))
    .option("--overwrite", "replace the tool's file if there is one")
    .action(async (id, options) => (await draftCommands()).activate(id, options));

  const env = program.command("env").description("show which variables tools need, and set them in the project's .env");
  const envCommands = (): Promise<typeof import("../commands/env.ts")> => import("../commands/env.ts");
  const inProject = (command: Command): Command => command.option("--project <dir>", "the project's folder", ".");
  inProject(withJson(env, "list", "list the variables that tools read; values are never shown", true)).action(
    async (options) => (await envCommands()).list(options),
  );
  inProject(
    withJson(
      env,
      "set <name> [value]",
      "set one; without a value it is read from standard input, which keeps it out of the shell's history",
    ),
  ).action(async (name, value, options) => (await envCommands()).set(name, value, options));
  inProject(withJson(env, "unset <name>", "remove one")).action(async (name, options) =>
    (await envCommands()).unset(name, options),
  );
}
