import type { Case, Policy } from "@rienda/core";
import type {
  Attachment,
  Failure,
  Json,
  JsonObject,
  Outcome,
  Preview,
  RunOutcome,
  Sealed,
  Seals,
  ToolListing,
  ToolOpinion,
} from "@rienda/protocol";

export type LaidFile = Attachment & { path: string };

/** Puts a task's files where a tool can read them, until the result is disposed of. */
export type LayFiles = (
  files: Attachment[],
  partsOf: (file: Attachment) => AsyncIterable<Buffer>,
) => Promise<{ files: LaidFile[] } & AsyncDisposable>;

export interface CallContext extends Seals {
  taskId: string;
  toolCallId: string;
  idempotencyKey: string;
  metadata: JsonObject;
  traceparent?: string;
  /** If `prepare` is given these, it does not look them up. */
  facts?: Json;
  approvedBy?: string;
  callbackUrl?: string;
  attachments?: LaidFile[];
  /** The preview that people approved. Only `execute` has it. */
  preview?: Preview;
  sealedPreview?: Sealed | undefined;
  /** What the effect returned. Only an undo has it. */
  result?: Json;
  /** The effective arguments that people or the policy approved. The tool's own code never sees this. */
  approvedArgs?: Json | undefined;
}

export interface Prepared {
  /** The arguments as the tool will receive them, after its defaults and transforms. */
  args: Json;
  key: string | null;
  facts: Json;
  sealedFacts?: Sealed | undefined;
  /** The true values of `args` and `facts`, where those contain masks. Policy reads them, and nothing stores them. */
  unmasked?: Case["unmasked"];
  opinion: ToolOpinion | null;
}

export type Previewed = { preview: Preview; sealedPreview?: Sealed };

export interface Run {
  outcome: RunOutcome;
  /** After a time-out: the late result, or the runner's confirmed exit. */
  lastWord?: Promise<RunOutcome>;
  /** The result before it was masked. Nothing stores it. */
  unmasked?: Json | undefined;
  /** The images that the tool returned, in base64. */
  images?: string[] | undefined;
}

/** What a tool's `reconcile` said. `note` says why it could not tell. */
export interface Reconciliation {
  outcome: Outcome | "unknown";
  result: Json;
  sealed?: Sealed;
  note: string | null;
}

/** One call's use of a tool. Its verdict and its run see the same code, even across a reload. */
export interface ToolHandle extends Disposable {
  /** Validates the arguments and runs `key`, `facts` and `approval`. For an undo it only validates. `lost` means that it may be tried again. */
  prepare(args: JsonObject, context: CallContext): Promise<Prepared | Failure | { lost: string }>;
  /** Gives only the key, or `undefined` if the tool has none for these arguments. Only a tool with `keyVersion` needs this. */
  keyOf?(args: JsonObject, context: CallContext): Promise<string | undefined | { lost: string; wasAsked: boolean }>;
  /** Runs the tool's `preview`. Only the handle of a tool that has one needs this. */
  preview?(args: JsonObject, context: CallContext): Promise<Previewed | Failure | { lost: string }>;
  /** Only an undo's handle has this. It prepares the original call again, which gives its facts as they are now. */
  lookUpFacts?: ToolHandle["prepare"];
  /** Starts nothing unless `withinMs` is above 0. */
  execute(args: JsonObject, context: CallContext, withinMs: number, signal?: AbortSignal): Promise<Run>;
  /** As `execute`, for the tool's `undo`. */
  undo(args: JsonObject, context: CallContext, withinMs: number, signal?: AbortSignal): Promise<Run>;
  reconcile(args: JsonObject, context: CallContext): Promise<Reconciliation>;
  /** Gives up the tool's runner early, before the handle is disposed of. */
  release(): void;
}

/** Changes with whatever makes a tool's keys. */
export interface KeyVersion {
  digest: string;
  /** If so, the digest must not be stored, because its reader could test guesses at those secrets. */
  coversSecrets: boolean;
}

export interface ServedTool {
  readonly listing: Pick<
    ToolListing,
    | "contract"
    | "codeHash"
    | "effect"
    | "timeoutMs"
    | "driftingFacts"
    | "trusted"
    | "callbackMs"
    | "keyScope"
    | "hasUndo"
    | "hasPreview"
  >;
  readonly keyTtlMs: number | null;
  /** A tool with no keys has none. */
  readonly keyVersion?: KeyVersion | undefined;
  readonly isReconcilable: boolean;
  /** The read tool that looks up its facts, if one does. */
  readonly facts?: { tool: string } | undefined;
  /** `isBusy`: a new call would have to wait. `isSwampedFor`: too many wait already, this owner's among them. */
  readonly isBusy: boolean;
  isSwampedFor(owner: string): boolean;
  /** Waiting calls are served round-robin by owner. The secret is asked for only if a value must be sealed. */
  open(owner: string, installationSecret: () => Promise<string>): Promise<ToolHandle | { lost: string }>;
}

/** The tools and the policy that a worker has now. */
export interface ToolPort {
  readonly policy: Policy;
  /** The name that policy rules see as `env`. */
  readonly env: string;
  tool(name: string): ServedTool | undefined;
  /** Whether the project has this tool, and it failed to load. */
  isBroken(name: string): boolean;
}
