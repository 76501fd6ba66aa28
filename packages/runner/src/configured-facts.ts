// The `facts` of rienda.yaml: a read tool's result stands for a tool's own `facts` function.
import { randomUUID } from "node:crypto";
import { compileExpression } from "@rienda/core/cel";
import type { CallContext, ToolHandle } from "@rienda/engine/ports";
import type { ConfiguredFacts } from "@rienda/project";
import {
  containsMasks,
  cutToSize,
  type Failure,
  failure,
  isJsonObject,
  type Json,
  type JsonObject,
  MAX_SHOWN_BYTES,
  messageOf,
  parseJson,
} from "@rienda/protocol";

const MAX_FACTS_BYTES = 2 * MAX_SHOWN_BYTES;

/** The read tool, ready for one call. `lost` means that the call may be tried again. */
export type OpenRead = () => Promise<{ handle: ToolHandle; timeoutMs: number } | { lost: string }>;

export type Found = { facts: Json; unmasked?: Json } | Failure | { lost: string };

/** Looks up the facts of one call. Anything but a whole result from the read tool stops that call. */
export type FactsLookup = (args: Json, context: CallContext, open: OpenRead) => Promise<Found>;

export function configuredFacts({ tool, args: written }: ConfiguredFacts): FactsLookup {
  const expressions = Object.entries(written).map(([name, source]) => ({
    name,
    source,
    evaluate: compileExpression(source, ["args"]),
  }));
  const failed = (why: string): Failure =>
    failure("policy_error", `Nothing was run, because the call's facts could not be looked up with ${tool}. ${why}`);

  return async (args, { taskId, toolCallId, metadata, traceparent, attachments }, open) => {
    const lookupArgs: JsonObject = {};
    for (const { name, source, evaluate } of expressions) {
      try {
        lookupArgs[name] = asJson(evaluate({ args }));
      } catch (error) {
        return failed(`The expression ${source} failed: ${messageOf(error)}`);
      }
    }
    const opened = await open();
    if ("lost" in opened) return opened;
    using handle = opened.handle;
    // Under the call's own idempotency key, a server could answer from its memory, or take the lookup for the effect.
    const context = { taskId, toolCallId, metadata, traceparent, attachments, idempotencyKey: randomUUID() };
    const prepared = await handle.prepare(lookupArgs, context);
    if ("lost" in prepared) return prepared;
    if ("isError" in prepared) return failed(prepared.observation.error.message);
    if (prepared.opinion && prepared.opinion.decision !== "allow") return failed("Its `approval` did not allow that.");
    const { facts, sealedFacts } = prepared;
    const { outcome, unmasked } = await handle.execute(
      lookupArgs,
      { ...context, facts, sealedFacts },
      opened.timeoutMs,
    );
    if (outcome.kind === "exited" || outcome.kind === "not_started") return { lost: outcome.message };
    if (outcome.kind !== "returned") return failed(outcome.message);
    if (outcome.flaw) return failed(`Its result does not fit its outputSchema: ${outcome.flaw}`);
    if (cutToSize(outcome.value, MAX_FACTS_BYTES) !== outcome.value)
      return failed(`It returned more than ${MAX_FACTS_BYTES} bytes.`);
    return {
      facts: structured(outcome.value),
      ...(unmasked !== undefined && containsMasks(outcome.value) && { unmasked: structured(unmasked) }),
    };
  };
}

/** CEL's whole numbers are bigints. One that a double cannot hold becomes a string, as long numbers do everywhere. */
function asJson(value: unknown): Json {
  const text = JSON.stringify(value ?? null, (_key, item: unknown) => {
    if (typeof item !== "bigint") return item;
    return Number.isSafeInteger(Number(item)) ? Number(item) : String(item);
  });
  return JSON.parse(text) as Json;
}

/** Many MCP servers give their JSON only as text, and a rule needs its fields. */
function structured(result: Json): Json {
  const parsed = typeof result === "string" ? parseJson(result) : undefined;
  return isJsonObject(parsed) ? parsed : result;
}
