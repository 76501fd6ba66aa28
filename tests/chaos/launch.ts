import { fileURLToPath } from "node:url";
import { Child } from "@rienda/testing";

interface Run {
  code: number | string;
  output: string;
  /** A number from the summary, by the name of its row. */
  figure(name: string): number;
}

/** Runs `npm run chaos` with these flags, for a test. */
export async function chaos(flags: string, limitSeconds = 150): Promise<Run> {
  const program = fileURLToPath(new URL("run.ts", import.meta.url));
  await using child = new Child(process.execPath, [program, ...flags.split(" "), "--limit-s", String(limitSeconds)]);
  const code = await child.exited;
  const figure = (name: string): number => Number(new RegExp(`^${name} +(\\d+)$`, "m").exec(child.stdout)?.[1]);
  return { code, output: child.output, figure };
}
