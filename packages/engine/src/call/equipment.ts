import type { OpenCallback, TaskState } from "@rienda/core";
import { CALLBACK_PATH, callbackToken, idempotencyKeyOf, mintToken } from "@rienda/core";
import type { RunOutcome } from "@rienda/protocol";
import { MAX_ATTACHMENTS, mapStrings, messageOf } from "@rienda/protocol";
import { untilAnswered } from "../away.ts";
import type { LATER } from "../ports/signals.ts";
import type { CallContext, Run, ServedTool, ToolHandle } from "../ports/tools.ts";
import { contentOf } from "../store/file-content.ts";
import type { StoredFile } from "../store/files.ts";
import type { Store } from "../store/store.ts";
import type { Attempt, ToolWorker } from "./context.ts";
import { hashUnderWorkerKey } from "./worker-key.ts";

/** Waits until the tool has room, and gives a handle with the task's files. `lost` means that nothing ran. */
export async function openHandle(
  worker: ToolWorker,
  state: TaskState,
  tool: ServedTool,
): Promise<ToolHandle | { lost: string }> {
  const bare = await tool.open(state.owner, () => secretOf(worker.store));
  return "lost" in bare ? bare : withFiles(worker, state, bare);
}

function secretOf(store: Store): Promise<string> {
  return untilAnswered(store, () => store.installationSecret());
}

/**
 * Wraps a handle so that each operation gets the task's files. They are on disk only until the handle is disposed of,
 * so that an erasure leaves no copy. `lost` means that nothing of the tool ran.
 */
async function withFiles(
  { store, layFiles }: ToolWorker,
  { attachments }: TaskState,
  handle: ToolHandle,
): Promise<ToolHandle | { lost: string }> {
  if (!attachments) return handle;
  const laid = await untilAnswered(store, () => layFiles(attachments, (file) => store.files.parts(file))).catch(
    (error: unknown) => ({ lost: `The task's attachments could not be written for the tool: ${messageOf(error)}` }),
  );
  if ("lost" in laid) {
    handle.release();
    return laid;
  }
  const { lookUpFacts } = handle;
  const preview = handle.preview?.bind(handle);
  // `keyOf` is asked about other tasks' calls, so it must not see this task's files.
  const keyOf = handle.keyOf?.bind(handle);
  const given = (context: CallContext): CallContext => ({ ...context, attachments: laid.files });
  return {
    prepare: (args, context) => handle.prepare(args, given(context)),
    ...(keyOf && { keyOf }),
    ...(lookUpFacts && { lookUpFacts: (args, context) => lookUpFacts(args, given(context)) }),
    ...(preview && { preview: (args, context) => preview(args, given(context)) }),
    execute: (args, context, ...rest) => handle.execute(args, given(context), ...rest),
    undo: (args, context, ...rest) => handle.undo(args, given(context), ...rest),
    reconcile: (args, context) => handle.reconcile(args, given(context)),
    release: () => handle.release(),
    [Symbol.dispose]() {
      handle.release();
      laid[Symbol.asyncDispose]().then(undefined, (error: unknown) =>
        store.log.warn({ reason: messageOf(error) }, "A tool's copy of its attachments was not deleted."),
      );
    },
  };
}

/**
 * A secret for a callback's URL that nothing stores, so that a reader of the store cannot forge the result. The tries of
 * an idempotent effect must send the same URL from any worker, so theirs is derived from a key that all workers share.
 */
export async function callbackSecretFor(
  worker: ToolWorker,
  { snapshot, call, tool }: Pick<Attempt, "snapshot" | "call" | "tool">,
): Promise<string | typeof LATER | undefined> {
  if (!tool.listing.callbackMs) return undefined;
  if (tool.listing.effect !== "idempotent") return mintToken();
  return await hashUnderWorkerKey(worker, call.tool, `callback ${idempotencyKeyOf(snapshot.state, call.id)}`);
}

/** The callback's URL for a run's context, and a function that masks the URL in the run's outcome. */
export async function callbackOf(
  { store, publicUrl }: ToolWorker,
  callback: OpenCallback | undefined,
  secretOfTry?: string,
): Promise<{ context: Pick<CallContext, "callbackUrl">; masked(outcome: RunOutcome): RunOutcome }> {
  if (!callback) return { context: {}, masked: (outcome) => outcome };
  const token = callbackToken(await secretOf(store), callback.id, secretOfTry);
  // Otherwise anyone who reads the journal could call the URL and forge the result.
  const hide = (text: string): string => text.replaceAll(token.slice(callback.id.length + 1), "[masked]");
  return {
    context: { callbackUrl: `${publicUrl}${CALLBACK_PATH}/${token}` },
    masked: (outcome) =>
      outcome.kind === "returned"
        ? { kind: "returned", value: mapStrings(outcome.value, hide) }
        : { ...outcome, message: hide(outcome.message) },
  };
}

/** Reports a run, with the images that it returned stored as files of its task. */
export async function withImages<Result>(
  store: Store,
  state: TaskState,
  { outcome, images = [] }: Run,
  report: (outcome: RunOutcome) => Promise<Result>,
): Promise<Result> {
  const room = MAX_ATTACHMENTS - (state.attachments?.length ?? 0);
  if (outcome.kind !== "returned" || images.length === 0 || room <= 0) return report(outcome);
  const stored: StoredFile[] = [];
  for (const [index, image] of images.slice(0, room).entries()) {
    const content = contentOf(Buffer.from(image, "base64"));
    if (content.size === 0) continue;
    stored.push(await untilAnswered(store, () => store.files.upload(`image-${index + 1}`, content, state.owner)));
  }
  const whole = { ...outcome, images: stored.map(({ file }) => file) };
  return untilAnswered(store, () => store.files.attach(state.id, stored, () => report(whole)));
}
