#!/usr/bin/env node
// Must parse and run on Node 20, which has neither type stripping nor a named export for the compile cache.
import module from "node:module";
import { isRecentEnough, NODE } from "../infra/toolchain/programs.mjs";

if (isRecentEnough(NODE, process.version)) {
  module.enableCompileCache();
  await import("../packages/cli/src/main.ts");
} else {
  const { supervise } = await import("../infra/toolchain/child.mjs");
  const { ensureNode } = await import("../infra/toolchain/ensure.mjs");
  const { launch } = await import("../infra/toolchain/launch.mjs");
  const args = [...process.execArgv, ...process.argv.slice(1)];
  // `kill -9` on this pid has the same effect as it would on Node 24, where there is only one process.
  await launch(async () => supervise(await ensureNode(), args, { orphanSignal: "SIGKILL" }));
}
