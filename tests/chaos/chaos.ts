import { setTimeout as delay } from "node:timers/promises";
import { audit } from "./audit.ts";
import { Caller } from "./caller.ts";
import { type Cluster, serviceErrors, startCluster } from "./cluster.ts";
import { Dealer, type FaultKind, schedule } from "./faults.ts";
import { judge, type Ruling } from "./judge.ts";
import { Office } from "./office.ts";
import { nextCalls } from "./orders.ts";

export interface Settings {
  seed: number;
  /** The run goes on until both of these have been reached, with every kind of fault among them. */
  effects: number;
  faults: number;
  kinds: readonly FaultKind[];
  /** Tasks in flight. */
  concurrency: number;
  leaseMs: number;
  /** What has not ended by then is stuck. */
  limitSeconds: number;
  withoutClaim: boolean;
}

export interface Outcome extends Ruling {
  seconds: number;
  tasks: number;
  requests: number;
  faults: Record<FaultKind, number>;
  resolutions: string[];
  /** What went wrong besides the judge's findings. */
  errors: string[];
}

const FAULTS_AT_ONCE = 2;
const LONGEST_CALM_MS = 2000;
const PROGRESS_MS = 15_000;
/** Once the faults have healed, tasks get this long, and some leases, to end. */
const SETTLING_MS = 90_000;
export const AUDIT_MS = 120_000;

export async function runChaos(settings: Settings, onProgress: (line: string) => void): Promise<Outcome> {
  const { seed, leaseMs } = settings;
  await using cluster = await startCluster(seed, {
    RIENDA_LEASE_MS: String(leaseMs),
    ...(settings.withoutClaim && { NODE_OPTIONS: `--import=${new URL("./without-claim.ts", import.meta.url)}` }),
  });
  cluster.rig.model.otherwise = ({ user, calls }) => {
    const step = nextCalls(seed, user[0] ?? "", calls.length);
    return step.length > 0 ? { calls: step.map(({ tool, args }) => ({ name: tool, args })) } : { text: "Done." };
  };

  const startedAt = performance.now();
  const { office, dealer, errors } = await storm(cluster, settings, onProgress);
  const seconds = Math.round((performance.now() - startedAt) / 1000);

  const { resolutions, ...found } = await audit(new Caller(cluster, AbortSignal.timeout(AUDIT_MS)), office.tasks);
  const entries = await cluster.bank.entries();
  const { approvedAt, forgottenDecisions } = office;
  return {
    ...judge({ seed, entries, approvedAt, forgottenDecisions: [...forgottenDecisions], ...found }),
    seconds,
    tasks: office.tasks.length,
    requests: entries.length,
    faults: dealer.dealt,
    resolutions,
    errors: [...errors, ...serviceErrors(cluster), ...cluster.rig.model.refusals],
  };
}

/** Load and faults together, so that no fault meets an idle system; then calm, until every task has ended. */
async function storm(
  cluster: Cluster,
  settings: Settings,
  onProgress: (line: string) => void,
): Promise<{ office: Office; dealer: Dealer; errors: string[] }> {
  const { seed, kinds, leaseMs, limitSeconds } = settings;
  const [calm, end] = [new AbortController(), new AbortController()];
  const errors: string[] = [];
  const giveUp = (reason: unknown): void => {
    if (!end.signal.aborted) errors.push(String(reason));
    calm.abort();
    end.abort();
  };
  const repeat = async (lanes: number, until: AbortSignal, work: () => Promise<unknown>): Promise<void> => {
    const lane = async (): Promise<void> => {
      while (!until.aborted) await work().catch(giveUp);
    };
    await Promise.all(Array.from({ length: lanes }, lane));
  };

  const office = new Office(seed, new Caller(cluster, end.signal), cluster.bank);
  const dealer = new Dealer(cluster, settings, calm.signal);
  const faults = schedule(seed, kinds);
  let effects = 0;
  using _limit = setTimeout(giveUp, limitSeconds * 1000, `The run passed its limit of ${limitSeconds} s.`);
  using _progress = setInterval(() => onProgress(`${effects} effects, ${dealer.total} faults`), PROGRESS_MS);

  const attending = repeat(1, end.signal, () => office.attend(giveUp));
  const ordering = repeat(settings.concurrency, calm.signal, () => office.runOrder());
  const counting = repeat(1, calm.signal, async () => {
    effects = await cluster.bank.effects();
    const hasEveryKind = kinds.every((kind) => dealer.dealt[kind] > 0);
    if (effects >= settings.effects && dealer.total >= settings.faults && hasEveryKind) calm.abort();
    await delay(100);
  });
  await repeat(FAULTS_AT_ONCE, calm.signal, async () => {
    const fault = faults.next().value;
    await delay(fault.dice.between(0, LONGEST_CALM_MS));
    await dealer.deal(fault);
  });

  using _settling = setTimeout(giveUp, SETTLING_MS + 10 * leaseMs, "Tasks did not end after the last fault healed.");
  await ordering;
  await Promise.all(cluster.members.map(({ replica }) => replica.untilReady())).catch(giveUp);
  end.abort();
  await Promise.all([attending, counting]);
  return { office, dealer, errors };
}
