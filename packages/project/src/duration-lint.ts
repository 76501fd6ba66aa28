import type { Finding } from "@rienda/protocol";
import type { Config } from "./config.ts";
import type { PolicyFile } from "./policy.ts";
import type { Path } from "./yaml-file.ts";

/** Nobody keeps records for minutes, but a window of 5m or 30m is common, so there only the usual terms are doubted. */
const USUAL_MONTHS = [1, 2, 3, 6, 12, 18, 24, 36];

/** A warning if a duration in minutes was probably meant in months. */
export function doubtMinutes(key: string, written: unknown): Pick<Finding, "message" | "remedy"> | undefined {
  const count = Number(/^([\d.]+)\s*m$/.exec(String(written).trim())?.[1]);
  if (!(/retention$/i.test(key) ? count > 0 : USUAL_MONTHS.includes(count))) return undefined;
  return {
    message: `${key} is ${count}m, and m means minutes, not months.`,
    remedy: `Write ${Math.round((count * 365) / 12)}d for months, or ${count * 60}s if you mean minutes.`,
  };
}

function lintAt({ file, data, lineOf }: Config | PolicyFile, path: Path): Finding[] {
  const written = path.reduce<unknown>((parent, step) => Object(parent)[step], data);
  const doubt = doubtMinutes(String(path.at(-1)), written);
  return doubt ? [{ file, line: lineOf(path), ...doubt }] : [];
}

/** The durations after which something is forgotten, where minutes in place of months lose data or lift a limit. */
export function lintDurations(config: Config, policy: PolicyFile | undefined): Finding[] {
  return [
    ...["retention", "ledgerRetention"].flatMap((key) => lintAt(config, [key])),
    ...config.quotas.flatMap((_, index) => lintAt(config, ["quotas", index, "window"])),
    ...(policy?.limits.flatMap((_, index) => lintAt(policy, ["limits", index, "window"])) ?? []),
  ];
}
