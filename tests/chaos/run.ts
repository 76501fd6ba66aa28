import { randomInt } from "node:crypto";
import { parseArgs } from "node:util";
import { messageOf } from "@rienda/protocol";
import { auditLimitMs, runChaos, type Settings } from "./chaos.ts";
import { SHAPES, type Shape } from "./cluster.ts";
import { FAULT_KINDS, type FaultKind } from "./faults.ts";
import { recoveryTimes, TARGET_MS } from "./recovery-time.ts";
import { hasPassed, heading, summary } from "./summary.ts";

const USAGE = `Usage: npm run chaos -- [flags]

  --store NAME      redis (default), or postgres with a synchronous standby
  --shape NAME      services (default): two replicas of each; one or two: so many of \`rienda start all\`;
                    mixed: one of those beside one of each service
  --seed N          fixes the orders and the faults, though not their timing; default: random
  --effects N       run until the bank has booked this many effects; default 10000
  --faults N        and until this many faults have been dealt, spread over those; default 100
  --kinds a,b       default: all that the store has
                    redis: ${FAULT_KINDS.redis.join(", ")}
                    postgres: ${FAULT_KINDS.synchronous.join(", ")}
                    with --async-standby: ${FAULT_KINDS.asynchronous.join(", ")}
  --concurrency N   tasks in flight; default 64
  --lease-ms N      RIENDA_LEASE_MS; default 2000
  --limit-s N       fail if the tasks have not ended by then; default 1200
  --without-claim   take the claim out, to see the judge report repeats
  --async-standby   let commits go on without the standby, so that a failover can lose them
  --recovery N      instead, time N recoveries of a dead worker's job with the default lease

Exits with 1 on any violation.`;

/** Beyond the limit and the audit: time to start the processes, and to heal the last faults. */
const MARGIN_MS = 120_000;

function readFlags(): Settings & { recovery: number | undefined; help: boolean } {
  const text = { type: "string" } as const;
  const { values } = parseArgs({
    options: {
      ...{ seed: text, effects: text, faults: text, kinds: text, concurrency: text, recovery: text },
      ...{ "lease-ms": text, "limit-s": text, "without-claim": { type: "boolean" }, help: { type: "boolean" } },
      ...{ store: text, shape: text, "async-standby": { type: "boolean" } },
    },
  });
  const whole = (flag: keyof typeof values, min: number, max: number): number | undefined => {
    const value = values[flag];
    if (value === undefined) return undefined;
    if (/^\d+$/.test(String(value)) && Number(value) >= min && Number(value) <= max) return Number(value);
    throw new Error(`--${flag} must be a whole number from ${min} to ${max}.`);
  };
  const { store = "redis", shape = "services" } = values;
  if (!Object.hasOwn(SHAPES, shape)) throw new Error(`--shape must be one of ${Object.keys(SHAPES).join(", ")}.`);
  if (values.recovery && shape !== "services") throw new Error("--recovery runs on separate services only.");
  if (store !== "redis" && store !== "postgres") throw new Error("--store must be redis or postgres.");
  if (values["async-standby"] && store === "redis") throw new Error("--async-standby needs --store postgres.");
  if (values.recovery && store === "postgres") throw new Error("--recovery runs on Redis only.");
  const standby = values["async-standby"] ? "asynchronous" : "synchronous";
  const known: readonly FaultKind[] = FAULT_KINDS[store === "redis" ? store : standby];
  const kinds = (values.kinds?.split(",") ?? known) as FaultKind[];
  const unknown = kinds.find((kind) => !known.includes(kind));
  if (unknown !== undefined)
    throw new Error(`"${unknown}" is not a kind of fault here. Choose from ${known.join(", ")}.`);
  return {
    shape: shape as Shape,
    store,
    standby,
    seed: whole("seed", 0, 2 ** 32) ?? randomInt(1_000_000),
    effects: whole("effects", 1, 1_000_000) ?? 10_000,
    faults: whole("faults", 1, 100_000) ?? 100,
    kinds,
    concurrency: whole("concurrency", 1, 1000) ?? 64,
    leaseMs: whole("lease-ms", 100, 60_000) ?? 2000,
    limitSeconds: whole("limit-s", 1, 86_400) ?? 1200,
    withoutClaim: values["without-claim"] ?? false,
    recovery: whole("recovery", 1, 50),
    help: values.help ?? false,
  };
}

async function timeRecovery(seed: number, samples: number): Promise<boolean> {
  console.log(`From kill -9 of a tool worker until its read runs on the other, with the default lease (seed ${seed}):`);
  let slowest = 0;
  for await (const ms of recoveryTimes(seed, samples)) {
    console.log(`  ${(ms / 1000).toFixed(1)} s`);
    slowest = Math.max(slowest, ms);
  }
  console.log(`The slowest took ${(slowest / 1000).toFixed(1)} s; the target is ${TARGET_MS / 1000} s.`);
  return slowest <= TARGET_MS;
}

async function chaos(settings: Settings): Promise<boolean> {
  console.log(heading(settings));
  const outcome = await runChaos(settings, (line) => console.error(`  ... ${line}`));
  console.log(`\n${summary(outcome)}`);
  return hasPassed(outcome);
}

function exit(code: number, message: string): never {
  (code === 0 ? console.log : console.error)(message);
  process.exit(code);
}

const flags = await Promise.try(readFlags).catch((error: unknown) => exit(2, `${messageOf(error)}\n\n${USAGE}`));
if (flags.help) exit(0, USAGE);
// Every process that the run started is tethered to this one, and ends with it.
setTimeout(exit, flags.limitSeconds * 1000 + auditLimitMs(flags) + MARGIN_MS, 1, "FAILED: the run hung.");
process.exit((await (flags.recovery ? timeRecovery(flags.seed, flags.recovery) : chaos(flags))) ? 0 : 1);
