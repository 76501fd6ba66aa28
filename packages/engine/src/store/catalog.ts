import {
  actEntry,
  actId,
  type Deed,
  FORMAT,
  type KeyFamily,
  keyFamiliesOf,
  mintToken,
  type ScopeUse,
  type SeenTool,
  seenToolsIn,
  TOOLS_LOADED,
  unloadedAmong,
} from "@rienda/core";
import {
  type Actor,
  type Agent,
  BY_RIENDA,
  type CatalogTool,
  contractOf,
  EVERY_POOL,
  type Finding,
  iso,
  type ToolContract,
  type ToolListing,
} from "@rienda/protocol";
import type { Adapter } from "../ports/adapter.ts";
import type { DocumentChange } from "../ports/documents.ts";
import { decode } from "./format.ts";
import { storeTime } from "./store-time.ts";
import { VersionedCopy } from "./versioned-copy.ts";

/** What one tool worker found in its project. */
export interface Publication {
  tools: ToolListing[];
  errors: Finding[];
  /** The names, or globs, of the tools that did not load. */
  broken?: string[];
  /** Each tool's source text, by tool name. */
  sources: Record<string, string>;
  /** The tools' variables that the worker has from its own environment, so that `.env` cannot change them. */
  exported?: string[];
}

/** `publisher` names the pool. A later publication has a larger `at`. `scopeUses` has every `keyScope` ever published, and `seen` every tool with keys. */
type Published = Omit<Publication, "sources"> & {
  publisher: string;
  at: number;
  scopeUses?: ScopeUse[];
  seen?: SeenTool[];
};

/** The policy that a tool worker loaded last. `text` is `null` if the project has no policy file. */
export interface PublishedPolicy {
  version: string;
  text: string | null;
  env: string;
}

/** Names the one version of a scope's tools that may claim effects, or none. `token` is new at each move. */
interface KeyFence {
  holder: string | null;
  token: string;
  at: number;
}

export interface ToolCatalog {
  /** Whether any tool worker has ever published. */
  published: boolean;
  tools: ReadonlyMap<string, CatalogTool>;
  keyFamilies: ReadonlyMap<string, KeyFamily>;
  scopeUses: ScopeUse[];
  /** By scope. */
  keyFences: ReadonlyMap<string, KeyFence>;
  errors: Finding[];
  exported: ReadonlySet<string>;
  policy: PublishedPolicy | undefined;
}

function encode(value: unknown): string {
  return JSON.stringify({ format: FORMAT, value });
}

export function newConfigVersion(): DocumentChange {
  return { kind: "catalog-version", id: "", text: mintToken(), isChained: true };
}

function switched(tool: ToolListing, switches: Map<string, string>): CatalogTool {
  const read = (name: string, otherwise: boolean): boolean =>
    (switches.get(`${name}:${tool.name}`) ?? String(otherwise)) === "true";
  return { ...tool, enabled: read("enabled", true), postprocess: read("postprocess", tool.postprocess) };
}

function filesOf({ tools, errors }: Omit<Publication, "sources">): Set<string> {
  return new Set([...tools, ...errors].map(({ file }) => file));
}

/**
 * Removes from other pools' publications the files that this pool used to see and no longer does, and returns the
 * changed publications. A pool that has stopped would otherwise list a deleted tool for ever.
 */
function withoutDeleted(fresh: Published, stored: Published[]): Published[] {
  return stored.flatMap((other) => {
    // An EVERY_POOL publication counts as this pool's earlier view, unless `other` was published after it.
    const sawTheSame = ({ publisher, at }: Published): boolean =>
      publisher === fresh.publisher || fresh.publisher === EVERY_POOL || (publisher === EVERY_POOL && at >= other.at);
    const seen = new Set(stored.filter(sawTheSame).flatMap((earlier) => [...filesOf(earlier)]));
    const deleted = seen.difference(filesOf(fresh));
    if (other.publisher === fresh.publisher || filesOf(other).isDisjointFrom(deleted)) return [];
    const isKept = ({ file }: { file: string }): boolean => !deleted.has(file);
    return { ...other, tools: other.tools.filter(isKept), errors: other.errors.filter(isKept) };
  });
}

function scopeUsesIn(publications: Pick<Published, "tools" | "scopeUses">[]): ScopeUse[] {
  const uses = publications.flatMap(({ tools, scopeUses = [] }) => [
    ...scopeUses,
    ...tools.flatMap(({ name, keyScope }): ScopeUse[] => (keyScope ? [[name, keyScope]] : [])),
  ]);
  return [...new Map(uses.map((use) => [use.join(" "), use])).values()];
}

function seenIn(publications: Published[]): SeenTool[] {
  const all = publications.flatMap(({ seen = [], tools }) => [...seen, ...seenToolsIn(tools)]);
  return [...new Map(all.map((one) => [`${one.name} ${one.keyScope}`, one])).values()];
}

function shortened(contract: string): string {
  return contract.slice(-12);
}

/** A worker's entry in its pool's presence group: its id, and the contracts of its tools. */
export function workerMark(worker: string, tools: ToolListing[]): string {
  return [worker, ...tools.map(({ contract }) => shortened(contract))].join(" ");
}

/** Agent versions and tool contracts, which never change, and the tools and pools that exist now. */
export class Catalog {
  readonly #adapter: Adapter;
  readonly #agents = new Map<string, Agent>();
  readonly #tools: VersionedCopy<ToolCatalog>;

  constructor(adapter: Adapter) {
    this.#adapter = adapter;
    this.#tools = new VersionedCopy(adapter, () => this.#readTools());
  }

  /** Checks the store every time and not a cache, because a failover may have lost the agent version. */
  async saveAgent(agent: Agent): Promise<void> {
    const { documents } = this.#adapter;
    if ((await documents.get("agent", agent.version)) === undefined)
      await documents.write([{ kind: "agent", id: agent.version, text: encode(agent), onlyIfNew: true }]);
  }

  /** The agents that a task may run as sub-agents, in the versions that it was submitted with. */
  subAgents(agent: Agent, team: Record<string, string> = {}): Promise<Agent[]> {
    return Promise.all((agent.agents ?? []).flatMap((name) => (team[name] ? this.agent(team[name]) : [])));
  }

  async agent(version: string): Promise<Agent> {
    const agent = this.#agents.get(version) ?? (await this.#get<Agent>("agent", version));
    if (!agent) throw new Error(`Agent version ${version} is not stored, although a task is pinned to it.`);
    this.#agents.set(version, agent);
    return agent;
  }

  contract(version: string): Promise<ToolContract | undefined> {
    return this.#get("contract", version);
  }

  /** Replicas of one pool replace each other's publication. */
  async publish(publisher: string, { sources, ...found }: Publication): Promise<void> {
    const { tasks, documents } = this.#adapter;
    const stored = await this.#publications();
    const at = Math.max(0, ...stored.map((earlier) => earlier.at)) + 1;
    const fresh = { ...found, publisher, at, scopeUses: scopeUsesIn(stored), seen: seenIn(stored) };
    await documents.write([
      ...found.tools.map(
        (tool): DocumentChange => ({
          kind: "contract",
          id: tool.contract,
          text: encode(contractOf(tool)),
          onlyIfNew: true,
        }),
      ),
      ...Object.entries(sources).map(([id, text]): DocumentChange => ({ kind: "source", id, text })),
      ...[...withoutDeleted(fresh, stored), fresh].map(
        (one): DocumentChange => ({ kind: "publication", id: one.publisher, text: encode(one) }),
      ),
      newConfigVersion(),
    ]);
    await tasks.wake(TOOLS_LOADED);
  }

  /** The API judges guarded calls by this copy, so that a policy has one source however it is deployed. */
  async publishPolicy(policy: PublishedPolicy): Promise<void> {
    const { tasks, documents } = this.#adapter;
    const text = encode(policy);
    const { now, configVersion } = await tasks.read("");
    if ((await documents.get("policy", "")) === text) return;
    const { version, ...details } = policy;
    // Replicas that load one policy at the same moment give its act the same id.
    const deed: Deed = {
      id: actId(configVersion, text),
      type: "policy.applied",
      by: BY_RIENDA,
      subject: version,
      details,
    };
    await documents.write([{ kind: "policy", id: "", text, logEntry: actEntry(deed, iso(now)) }, newConfigVersion()]);
  }

  /** `null` removes a switch, so that the project's files decide again. */
  async setSwitches(
    tool: string,
    switches: Partial<Record<"enabled" | "postprocess", boolean | null>>,
    actor: Actor,
  ): Promise<void> {
    const at = iso(await storeTime(this.#adapter));
    const changes = Object.entries(switches).flatMap(([name, value]): DocumentChange[] => {
      if (value === undefined) return [];
      const logEntry = actEntry({ type: "tool.switched", ...actor, subject: tool, details: { [name]: value } }, at);
      return [{ kind: "switch", id: `${name}:${tool}`, text: value === null ? null : `${value}`, logEntry }];
    });
    await this.#adapter.documents.write([...changes, newConfigVersion()]);
  }

  /** `holders` is by scope. */
  async moveKeyFences(holders: ReadonlyMap<string, string | null>): Promise<void> {
    const [token, at] = [mintToken(), await storeTime(this.#adapter)];
    const moves = [...holders].map(
      ([id, holder]): DocumentChange => ({ kind: "key-fence", id, text: encode({ holder, token, at }) }),
    );
    await this.#adapter.documents.write([...moves, newConfigVersion()]);
  }

  async source(tool: string): Promise<string | null> {
    return (await this.#adapter.documents.get("source", tool)) ?? null;
  }

  async hasPublication(publisher: string): Promise<boolean> {
    return (await this.#adapter.documents.get("publication", publisher)) !== undefined;
  }

  /** A snapshot's `configVersion` saves asking the store whether the copy in memory is current. */
  tools(knownVersion?: string): Promise<ToolCatalog> {
    return this.#tools.at(knownVersion);
  }

  /** `mark` is from `workerMark`. */
  markPresent(pool: string, mark: string, forMs: number): Promise<void> {
    return this.#adapter.presence.join(`pool:${pool}`, mark, forMs);
  }

  async unmarkPresent(pool: string, mark: string): Promise<void> {
    await this.#adapter.presence.leave(`pool:${pool}`, mark);
  }

  /** Whether a worker of the pool that is running now has a tool with this contract. */
  async isServed(pool: string, contract: string): Promise<boolean> {
    const marks = await this.#adapter.presence.members(`pool:${pool}`);
    return marks.some((mark) => mark.split(" ").includes(shortened(contract)));
  }

  async isPresent(pool: string): Promise<boolean> {
    return (await this.#adapter.presence.members(`pool:${pool}`)).length > 0;
  }

  async #readTools(): Promise<ToolCatalog> {
    const [publications, switches, keyFences, policy] = await Promise.all([
      this.#publications(),
      this.#adapter.documents.all("switch"),
      this.#adapter.documents.all("key-fence"),
      this.#get<PublishedPolicy>("policy", ""),
    ]);
    // Every worker lists every tool that it can, but the listing from the tool's own pool wins.
    const listed = (isOwn: boolean): ToolListing[] =>
      publications.flatMap(({ tools, publisher }) =>
        tools.filter(({ pool }) => (publisher === pool || publisher === EVERY_POOL) === isOwn),
      );
    const tools = [...listed(false), ...listed(true)].sort((a, b) => a.name.localeCompare(b.name, "en"));
    const errors = publications.flatMap((publication) => publication.errors);
    // Of two tools with one name, the later one wins.
    const byName = new Map(tools.map((tool) => [tool.name, switched(tool, switches)]));
    const [scopeUses, seen] = [scopeUsesIn(publications), seenIn(publications)];
    // A stopped pool's publication loses its errors when their files are deleted.
    const broken = publications.flatMap(({ errors, broken = [] }) => (errors.length > 0 ? broken : []));
    const present = [...unloadedAmong(seen, tools, errors, broken), ...byName.values()];
    return {
      published: publications.length > 0,
      tools: byName,
      keyFamilies: keyFamiliesOf(scopeUses, present, seen),
      scopeUses,
      keyFences: new Map(
        [...keyFences].map(([scope, text]) => [scope, decode<{ value: KeyFence }>(text, scope).value]),
      ),
      errors: [...new Map(errors.map((error) => [`${error.file}\n${error.message}`, error])).values()],
      exported: new Set(publications.flatMap(({ exported = [] }) => exported)),
      policy,
    };
  }

  /** The publications, oldest first. */
  async #publications(): Promise<Published[]> {
    return [...(await this.#adapter.documents.all("publication")).values()]
      .map((text) => decode<{ value: Published }>(text, "The tool catalog").value)
      .sort((a, b) => a.at - b.at);
  }

  async #get<Value>(kind: "agent" | "contract" | "policy", version: string): Promise<Value | undefined> {
    const text = await this.#adapter.documents.get(kind, version);
    return text === undefined ? undefined : decode<{ value: Value }>(text, `The ${kind} ${version}`).value;
  }
}
