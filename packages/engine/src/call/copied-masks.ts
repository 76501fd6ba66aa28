import type { Call, TaskState } from "@rienda/core";
import { type Failure, failure, masksIn } from "@rienda/protocol";
import type { Store } from "../store/store.ts";

const OF_VARIABLE = / [A-Z][A-Z0-9_]*'*\]$/;

/** A model that copies a masked text into an effect would send the mask itself to a customer, or write it into a file. */
export async function refusalOfCopiedMask(
  { tasks }: Store,
  state: TaskState,
  call: Call,
): Promise<Failure | undefined> {
  const masks = (state.agent || state.fromGateway) && !call.approval ? masksIn(call.args) : [];
  if (masks.length === 0) return undefined;
  const { events } = await tasks.journal(state.id, 0, state.seq);
  const shown = events.flatMap(({ type, data }) => (type === "call.observed" ? masksIn(data.observation) : []));
  // These models have also seen what other tasks' tools returned.
  const sawMore = state.parentId || state.threadId || state.fromGateway;
  const copied = masks.find((mask) => shown.includes(mask) || (sawMore && OF_VARIABLE.test(mask)));
  if (!copied) return undefined;
  const message = `Nothing was run, because the arguments contain ${copied}. That stands for a value that is hidden from you, and the tool would get it as it is. Leave it out.`;
  return failure("invalid_args", message);
}
