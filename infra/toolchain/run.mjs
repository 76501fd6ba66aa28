// Runs a command with Node 24, Redis and the npm dependencies in place. Everything it imports must run on Node 20.
import { dirname } from "node:path";
import { fileURLToPath } from "node:url";
import { supervise } from "./child.mjs";
import { ensureDependencies } from "./dependencies.mjs";
import { ensureNode, ensureRedis } from "./ensure.mjs";
import { launch } from "./launch.mjs";
import { toolchainPath } from "./path.mjs";
import { SetupError } from "./report.mjs";

const root = dirname(fileURLToPath(new URL("../../package.json", import.meta.url)));
const [command, ...args] = process.argv.slice(2);

await launch(async () => {
  if (!command)
    throw new SetupError("No command was given.", "Usage: node infra/toolchain/run.mjs <command> [args...]");
  const PATH = await toolchainPath({ root, node: await ensureNode(), redis: await ensureRedis() });
  const env = { ...process.env, PATH, TURBO_TELEMETRY_DISABLED: "1" };
  await ensureDependencies(root, env);
  // SIGTERM lets an orphaned command stop the processes that it started.
  return supervise(command, args, { env, orphanSignal: "SIGTERM" });
});
