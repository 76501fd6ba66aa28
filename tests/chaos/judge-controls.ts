import type { BankEntry } from "./bank.ts";
import type { Evidence, Violations } from "./evidence.ts";
import { knowableEntries, lossOfClaim } from "./judge-losses.ts";
import { lossDuring } from "./losses.ts";
import { nameOf } from "./orders.ts";
import { TOOLS, toolOf } from "./project.ts";
import type { UndoRecord } from "./undoer.ts";

/** What reached the bank during a pause, though it had not been claimed before. */
export function startsInPauses(evidence: Evidence): string[] {
  const { entries, pauses, lapsedAt, losses } = evidence;
  const changes = entries.filter(({ tool }) => TOOLS[tool].effect !== "read");
  return pauses.flatMap(({ id, tool, askedAt, from, until: endedAt, running }) => {
    // A pause that a loss took is not on from then.
    const until = Math.min(endedAt, lossDuring({ from: askedAt, until: from }, losses)?.at ?? Infinity);
    return changes.flatMap((entry) => {
      if (entry.at <= from || entry.at >= until || (tool ?? toolOf(entry)) !== toolOf(entry)) return [];
      const name = nameOf(toolOf(entry), entry.args);
      // A claim that had lapsed, or been lost, is no longer `running`, yet its frozen worker may wake and send it.
      const wasGone = Math.min(lapsedAt.get(name) ?? Infinity, lossOfClaim(entry, evidence)?.at ?? Infinity) <= from;
      if (running.includes(name) || wasGone) return [];
      return `the call ${toolOf(entry)} ${name} started ${entry.at - from} ms into ${id}`;
    });
  });
}

/** What the bank has paid out for each call and not taken back. */
export function balancesOf(entries: BankEntry[]): Map<string, number> {
  const balances = new Map<string, number>();
  for (const { tool, args, reverses } of entries) {
    if (TOOLS[tool].effect !== "irreversible") continue;
    balances.set(args.ref, (balances.get(args.ref) ?? 0) + (reverses === undefined ? args.amount : -args.amount));
  }
  return balances;
}

export function imbalancesIn(evidence: Evidence): string[] {
  const { ledger } = evidence;
  const bank = balancesOf(knowableEntries(evidence));
  return [...new Set([...bank.keys(), ...ledger.keys()])].flatMap((ref) => {
    const [paid, recorded] = [bank.get(ref) ?? 0, ledger.get(ref) ?? 0];
    return paid === recorded ? [] : `the bank has ${paid} for ${ref}, and the ledger ${recorded}`;
  });
}

type OfUndos = Pick<Violations, "repeated" | "unauthorised" | "lost" | "stuck" | "misreported">;

/** Holds the bank's reversals against the undos that were asked for. */
export function judgeUndos(evidence: Evidence): OfUndos {
  const { entries, undos, approvedAt, losses } = evidence;
  const found: OfUndos = { repeated: [], unauthorised: [], lost: [], stuck: [], misreported: [] };
  const add = (violation: keyof OfUndos, story: string): unknown => found[violation].push(story);
  const asked = new Set(undos.map(({ ref }) => ref));
  const [paid, reversed] = [new Map<string, number>(), new Set<string>()];
  for (const entry of entries) {
    const { args, reverses, approvedBy, at } = entry;
    if (reverses === undefined) {
      paid.set(args.ref, args.amount);
      continue;
    }
    if (reversed.has(args.ref)) add("repeated", `the undo of ${args.ref} ran again`);
    reversed.add(args.ref);
    const sentAt = approvedAt.get(nameOf(toolOf(entry), args)) ?? Number.POSITIVE_INFINITY;
    if (reverses !== args.ref || paid.get(args.ref) !== args.amount)
      add("unauthorised", `the undo of ${args.ref} ran without its effect`);
    else if (!asked.has(args.ref) || approvedBy !== "admin" || sentAt > at)
      add("unauthorised", `the undo of ${args.ref} ran in the name of ${approvedBy}`);
  }

  const knowable = new Set(knowableEntries(evidence).map(({ args }) => args.ref));
  for (const undo of undos) {
    const { ref, tasks } = undo;
    const loss = lossDuring(undo.asked, losses);
    for (const [id, status] of tasks) {
      if (status === "missing" && loss) continue;
      if (status === "missing" || status === "cancelled") add("lost", `${id} is ${status}`);
      else if (status !== "succeeded" && status !== "failed") add("stuck", `${id} is ${status}`);
    }
    const successes = [...tasks.values()].filter((status) => status === "succeeded").length;
    if (successes > 1) add("repeated", `the undo of ${ref} was given ${successes} tasks`);
    // An undo cannot be asked for again once the ledger has lost its effect.
    if (successes > 0 !== reversed.has(ref) && (knowable.has(ref) || !loss))
      add("misreported", `the undo of ${ref} ended as ${[...tasks.values()]}, which the bank contradicts`);
    if (keptItsKey(undo) && !loss) add("misreported", `the undo of ${ref} was to release its key, and did not`);
  }
  return found;
}

function keptItsKey({ ref, releaseKey, afterwards }: UndoRecord): boolean {
  return releaseKey && (afterwards as { result?: { receipt?: string } } | undefined)?.result?.receipt === ref;
}
