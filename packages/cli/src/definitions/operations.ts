import { type Command, Option } from "commander";
import { json, listing, names, withJson } from "../options.ts";

export function addOperationsCommands(program: Command): void {
  const controlCommands = (): Promise<typeof import("../commands/controls.ts")> => import("../commands/controls.ts");
  withJson(program, "pause [reason]", "stop effects from starting; reads and decisions go on, and nothing is lost")
    .option("--reason <text>", "the reason, which everyone who waits will see")
    .option("--tool <glob>", "only this tool's")
    .option("--agent <glob>", "only this agent's")
    .option("--owner <glob>", "only this owner's")
    .action(async (reason, options) => (await controlCommands()).pause(reason, options));
  withJson(program, "unpause [id]", "end a pause; the id can be left out if only one is on")
    .option("--all", "end every pause that a person put on")
    .addOption(
      new Option(
        "--nothing-lost",
        "end Rienda's pause after a long silence, on your word that nothing was restored",
      ).conflicts("all"),
    )
    .addHelpText("after", "\nRienda's own pause, for lost history, ends only by its id or with --nothing-lost.")
    .action(async (id, options) => (await controlCommands()).unpause(id, options));
  withJson(program, "pauses", "list the pauses that are on").action(async (options) =>
    (await controlCommands()).pauses(options),
  );
  withJson(program, "quotas", "show how much of each quota is in use").action(async (options) =>
    (await controlCommands()).quotas(options),
  );

  const keys = program.command("keys").description("create, list and revoke API keys");
  const keyCommands = (): Promise<typeof import("../commands/keys.ts")> => import("../commands/keys.ts");
  withJson(keys, "list", "list keys", true).action(async (options) => (await keyCommands()).list(options));
  withJson(keys, "create <name>", "create a key, and print its secret once; the name is who it is")
    .requiredOption("--roles <list>", "of submitter, caller, approver, delegate, auditor, operator and admin", names)
    .option("--groups <list>", "the groups that it decides for", names)
    .option("--agents <globs>", "only these agents", names)
    .option("--tools <globs>", "only these tools", names)
    .option("--metadata <json>", "set on every task that it submits, over the task's own", json)
    .action(async (name, options) => (await keyCommands()).create(name, options));
  withJson(keys, "revoke <id>", "revoke a key at once").action(async (id, options) =>
    (await keyCommands()).revoke(id, options),
  );

  const store = program
    .command("store")
    .description("set up PostgreSQL, move a Redis store to it, and deal with a restore");
  const storeCommands = (): Promise<typeof import("../commands/store.ts")> => import("../commands/store.ts");
  withJson(store, "migrate", "create or upgrade the tables at RIENDA_DATABASE_URL")
    .option("--project <dir>", "the folder whose .env is read", ".")
    .action(async (options) => (await storeCommands()).migrate(options));
  withJson(store, "copy", "copy all that REDIS_URL holds to RIENDA_DATABASE_URL, and check it")
    .option("--project <dir>", "the folder whose .env is read", ".")
    .option("--keep-damaged", "copy a journal even if its hash chain is broken")
    .addHelpText(
      "after",
      "\nStop every service first. Redis is only read, and a copy that was cut short can be run again.",
    )
    .action(async (options) => (await storeCommands()).copy(options));
  withJson(store, "restored", "say that the store was restored from a backup, which pauses all effects")
    .option("--project <dir>", "the folder whose .env is read", ".")
    .addHelpText(
      "after",
      "\nRun it after the restore and before you start the services, with their REDIS_URL and RIENDA_DATABASE_URL.",
    )
    .action(async (options) => (await import("../commands/store-restored.ts")).restored(options));
  withJson(store, "losses", "list each time that the store may have lost history, and who ended its pause").action(
    async (options) => (await import("../commands/losses.ts")).list(options),
  );

  const deliveries = program
    .command("deliveries")
    .description("read the log of webhook and Slack deliveries, and send one again");
  const deliveryCommands = (): Promise<typeof import("../commands/deliveries.ts")> =>
    import("../commands/deliveries.ts");
  listing(deliveries, "list deliveries, newest first", ["pending", "delivered", "failed"])
    .option("--task <id>", "only this task's")
    .action(async (options) => (await deliveryCommands()).list(options));
  withJson(deliveries, "redeliver <id>", "send one again").action(async (id, options) =>
    (await deliveryCommands()).redeliver(id, options),
  );
}
