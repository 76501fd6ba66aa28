import {
  actEntry,
  FORMAT,
  type Controls as InForce,
  isOn,
  type LogEntry,
  mintId,
  mintToken,
  NO_POLICY,
  type Policy,
  QUOTAS_CHANGED,
  type Subject,
} from "@rienda/core";
import { compileQuotas } from "@rienda/core/quotas";
import { type Actor, BY_RIENDA, canonicalJson, iso, type Pause, type Quota } from "@rienda/protocol";
import { readLosses } from "../history/losses.ts";
import { historyLostAt } from "../history/signs.ts";
import { pauseDeed, unpauseDeed } from "../ledger-log/entries.ts";
import type { Adapter } from "../ports/adapter.ts";
import type { DocumentChange, DocumentPort } from "../ports/documents.ts";
import { newConfigVersion, type PublishedPolicy } from "./catalog.ts";
import { decode } from "./format.ts";
import { storeTime } from "./store-time.ts";
import { VersionedCopy } from "./versioned-copy.ts";

export interface ControlsOptions {
  /** Compiles the text of a policy file. Without it, parked calls keep the verdicts that they have. */
  compilePolicy?: ((text: string) => Policy) | undefined;
}

/** The policy that all live tool workers apply. `id` is new each time that they come to agree. */
type Agreement = Pick<PublishedPolicy, "version" | "text"> & { id: string };

interface Stored extends Pick<InForce, "policy"> {
  revokedGrants: ReadonlySet<string>;
  agreement: Agreement | undefined;
  pauses: Pause[];
  historyLostAt: number;
  quotas: Quota[];
  allowancesOf: ReturnType<typeof compileQuotas>;
}

export function pauseChanges(pause: Pause, credential?: string): DocumentChange[] {
  const logEntry = actEntry(pauseDeed(pause, credential), pause.createdAt);
  return [
    { kind: "pause", id: pause.id, text: JSON.stringify({ format: FORMAT, pause }), logEntry },
    newConfigVersion(),
  ];
}

/** The same write wakes the paused tasks, so that no crash can leave them waiting for a pause that is over. */
export function unpauseChanges(id: string, logEntry: LogEntry): DocumentChange[] {
  return [{ kind: "pause", id, text: null, wakes: id, logEntry }, newConfigVersion()];
}

/**
 * The pauses and quotas in force. They change along with the config version, which comes with every read of a task, so
 * they cost no request while they stay the same. A commit that relies on them has that version as a condition.
 */
export class Controls {
  readonly #documents: DocumentPort;
  readonly #adapter: Adapter;
  readonly #copy: VersionedCopy<Stored>;
  readonly #options: ControlsOptions;

  constructor(adapter: Adapter, options: ControlsOptions = {}) {
    this.#options = options;
    this.#documents = adapter.documents;
    this.#copy = new VersionedCopy(adapter, () => this.#read());
    this.#adapter = adapter;
  }

  /** The controls on a subject. The returned `version` may differ from the `configVersion` that was asked for. */
  async of(subject: Subject, now: number, configVersion?: string): Promise<InForce & { version: string }> {
    const { pauses, historyLostAt, policy, revokedGrants, allowancesOf, version } = await this.#copy.at(configVersion);
    return { pauses, historyLostAt, policy, revokedGrants, allowances: allowancesOf(subject, now), version };
  }

  /** The active pauses, oldest first. */
  async pauses(): Promise<Pause[]> {
    return (await this.#pausesByNow()).on;
  }

  /** Deletes the pauses that have ended by themselves, and records that they did. No call waits for this. */
  async clearEndedPauses(): Promise<void> {
    const { over } = await this.#pausesByNow();
    const changes = over.flatMap(({ id, until = "" }) =>
      unpauseChanges(id, actEntry(unpauseDeed(id, { by: BY_RIENDA }, false), until)),
    );
    if (changes.length > 0) await this.#documents.write(changes);
  }

  async #pausesByNow(): Promise<{ on: Pause[]; over: Pause[] }> {
    const { pauses } = await this.#copy.at();
    const now = pauses.some(({ until }) => until) ? await storeTime(this.#adapter) : 0;
    return { on: pauses.filter((pause) => isOn(pause, now)), over: pauses.filter((pause) => !isOn(pause, now)) };
  }

  async quotas(): Promise<Quota[]> {
    return (await this.#copy.at()).quotas;
  }

  /** Once this has resolved, no claim that the pause matches can be committed. */
  async pause({ credential, ...given }: Omit<Pause, "id" | "createdAt"> & Actor, id = mintId("pause")): Promise<Pause> {
    const pause = { id, ...given, createdAt: iso(await storeTime(this.#adapter)) };
    await this.#documents.write(pauseChanges(pause, credential));
    return pause;
  }

  /** Each replica overwrites the stored quotas, so the project that was loaded last decides. */
  async setQuotas(quotas: Quota[]): Promise<void> {
    if (canonicalJson(quotas) === canonicalJson(await this.quotas())) return;
    const text = JSON.stringify({ format: FORMAT, quotas });
    await this.#documents.write([{ kind: "quotas", id: "", text, wakes: QUOTAS_CHANGED }, newConfigVersion()]);
  }

  async inForce(configVersion?: string): Promise<Pick<InForce, "policy" | "revokedGrants" | "historyLostAt">> {
    return await this.#copy.at(configVersion);
  }

  async agreement(): Promise<Agreement | undefined> {
    return (await this.#copy.at()).agreement;
  }

  /** Records the policy that all live tool workers apply, or with `undefined` that they differ. */
  async setAgreedPolicy(policy: Omit<Agreement, "id"> | undefined): Promise<void> {
    if (policy?.version === (await this.agreement())?.version) return;
    const agreement = policy && { id: mintToken(), version: policy.version, text: policy.text };
    const text = agreement ? JSON.stringify({ format: FORMAT, agreement }) : null;
    await this.#documents.write([{ kind: "agreed-policy", id: "", text }, newConfigVersion()]);
  }

  #policyOf({ version, text }: Agreement): InForce["policy"] {
    const { compilePolicy } = this.#options;
    let compiled: Policy | undefined;
    return compilePolicy && { version, compiled: () => (compiled ??= text === null ? NO_POLICY : compilePolicy(text)) };
  }

  async #read(): Promise<Stored> {
    const [paused, text, losses, agreed, revoked] = await Promise.all([
      this.#documents.all("pause"),
      this.#documents.get("quotas", ""),
      readLosses(this.#documents),
      this.#documents.get("agreed-policy", ""),
      this.#documents.all("revoked-grant"),
    ]);
    const pauses = [...paused.values()].map((stored) => decode<{ pause: Pause }>(stored, "A pause").pause);
    const quotas = text === undefined ? [] : decode<{ quotas: Quota[] }>(text, "The quotas").quotas;
    pauses.sort((a, b) => a.createdAt.localeCompare(b.createdAt) || (a.id < b.id ? -1 : 1));
    const agreement = agreed ? decode<{ agreement: Agreement }>(agreed, "The agreed policy").agreement : undefined;
    const policy = agreement && this.#policyOf(agreement);
    return {
      pauses,
      historyLostAt: historyLostAt(losses),
      agreement,
      policy,
      revokedGrants: new Set(revoked.keys()),
      quotas,
      allowancesOf: compileQuotas(quotas),
    };
  }
}
