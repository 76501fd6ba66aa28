import { randomInt } from "node:crypto";
import { memoised, scopeOf, scopesReadBy } from "@rienda/core";
import { digest } from "@rienda/protocol";
import { sleep } from "../ports/clock.ts";
import { LATER } from "../ports/signals.ts";
import type { ServedTool } from "../ports/tools.ts";
import type { ToolCatalog } from "../store/catalog.ts";
import { storeTime } from "../store/store-time.ts";
import type { Attempt } from "./context.ts";
import { hashUnderWorkerKey } from "./worker-key.ts";

// Two versions of a tool may give one call different keys, so they must not claim effects at the same time. Each scope
// has a fence, which names the one version that may. Moving a fence changes the config version, which is a condition of
// every commit. So once a version has the fence, the ledger has all that other versions did.

/** In a rolling deploy the versions take the fence from each other. Each keeps it this long, so that both get work done. */
const MIN_TENURE_MS = 500;
/** Of several versions that wait, each has the same chance to be next. */
const JITTER_MS = 50;

/** The effects of one tool in some scopes. */
export interface Source {
  name: string;
  tool: string;
  scopes: string[];
}

/** What one catalog means for one version of a tool. */
export interface Standing {
  /** Names this version of the tool in the store. */
  version: string;
  scope: string;
  /** The effects that this version must know under its own keys. */
  sources: Source[];
  /** The fences that must move before this version may claim, by scope. `null` closes a scope that it only reads. */
  toMove: Map<string, string | null>;
  /** Changes whenever another version may have added to the sources. */
  stamp: string;
}

const standingsIn = memoised((_catalog: ToolCatalog) => new WeakMap<ServedTool, Standing>());

/** `LATER` if a version cannot be named yet. */
export async function standingOf(attempt: Attempt, catalog: ToolCatalog): Promise<Standing | typeof LATER> {
  const standing = standingsIn(catalog).get(attempt.tool) ?? (await workOutStanding(attempt, catalog));
  if (standing !== LATER) standingsIn(catalog).set(attempt.tool, standing);
  return standing;
}

async function workOutStanding(
  attempt: Attempt,
  { keyFamilies, keyFences, scopeUses }: ToolCatalog,
): Promise<Standing | typeof LATER> {
  const { call, tool } = attempt;
  const scope = scopeOf({ tool: call.tool, keyScope: tool.listing.keyScope });
  const family = keyFamilies.get(call.tool);
  const read = scopesReadBy(scope, family);
  // A tool's own effects stop a repeat even in a scope that it has left to other tools.
  const uses = [
    ...[scope, call.tool].map((used) => [call.tool, used] as const),
    ...read.map((name) => [name, name] as const),
    ...scopeUses.filter(([user, used]) => user === call.tool || read.includes(used)),
  ];
  const sources = [...Map.groupBy(uses, ([user]) => user)].map(([user, its]): Source => {
    const scopes = [...new Set(its.map(([, used]) => used))].sort();
    return { name: [user, ...scopes].join(" "), tool: user, scopes };
  });
  // The tools that one worker has in a scope were deployed together, so they hold its fence as one.
  const holder = await nameOfVersions(attempt, toolsIn(attempt, scope, sources));
  if (holder === LATER) return LATER;
  const version = await nameOfVersions(attempt, [[call.tool, tool]]);
  if (version === LATER) return LATER;
  const wanted = read.map((name) => [name, name === scope ? holder : null] as const);
  return {
    version,
    scope,
    sources,
    toMove: new Map(wanted.filter(([name, its]) => (keyFences.get(name)?.holder ?? null) !== its)),
    stamp: digest([sources, read.map((name) => keyFences.get(name)?.token ?? null)]),
  };
}

/** This worker's keyed tools in a scope, each with its name. */
function toolsIn({ worker, call, tool }: Attempt, scope: string, sources: Source[]): [string, ServedTool][] {
  return sources.flatMap(({ tool: name }) => {
    const served = name === call.tool ? tool : worker.tools.tool(name);
    const isInScope = served?.keyVersion && scopeOf({ tool: name, keyScope: served.listing.keyScope }) === scope;
    return isInScope ? [[name, served]] : [];
  });
}

/** A name for these versions that is safe to store. */
async function nameOfVersions(
  { worker, call }: Attempt,
  tools: [string, ServedTool][],
): Promise<string | typeof LATER> {
  const plain = digest(tools.map(([name, { keyVersion }]) => `${name} ${keyVersion?.digest}`).sort());
  const coversSecrets = tools.some(([, { keyVersion }]) => keyVersion?.coversSecrets);
  const name = coversSecrets ? await hashUnderWorkerKey(worker, call.tool, `version ${plain}`) : plain;
  return name === LATER ? LATER : name.slice(0, 12);
}

/** Moves the fences that are in this version's way. Another version may have moved them again by the time this returns. */
export async function takeFences(attempt: Attempt): Promise<typeof LATER | undefined> {
  const { adapter, catalog, clock } = attempt.worker.store;
  for (;;) {
    const current = await catalog.tools();
    const standing = await standingOf(attempt, current);
    if (standing === LATER) return LATER;
    const { toMove } = standing;
    if (toMove.size === 0) return undefined;
    const movedAt = Math.max(...toMove.keys().map((scope) => current.keyFences.get(scope)?.at ?? 0));
    const rest = movedAt + MIN_TENURE_MS - (await storeTime(adapter));
    // A failover can set the store's clock back.
    if (rest <= 0 || rest > MIN_TENURE_MS) {
      await catalog.moveKeyFences(toMove);
      return undefined;
    }
    await sleep(clock, rest + randomInt(JITTER_MS));
  }
}
