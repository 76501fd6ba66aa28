// npm runs this after an install in a checkout, before packing, and when installing from git; often on Node 20.
import { spawnSync } from "node:child_process";
import { fileURLToPath } from "node:url";

// The launcher's own `npm ci` comes here too, and the command that it goes on to run builds what it needs.
if (!process.env.RIENDA_LAUNCHER_INSTALL) {
  const launcher = fileURLToPath(new URL("../toolchain/run.mjs", import.meta.url));
  const steps = [
    ["turbo", "run", "build"],
    ["node", "--no-warnings", "infra/package/build.ts"],
  ];
  // `npm pack` prints the tarball's name on stdout, and scripts read it from there.
  const isBuilt = steps.every(
    (step) => spawnSync(process.execPath, [launcher, ...step], { stdio: ["ignore", 2, 2] }).status === 0,
  );
  // A checkout works without the build, so only a package must not be made without it.
  if (!isBuilt && ["pack", "publish"].includes(process.env.npm_command ?? "")) process.exitCode = 1;
}
