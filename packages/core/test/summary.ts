import { asText, type TaskEvent } from "@rienda/protocol";

/** An event in a few words: its type, and the detail that a rule turns on. */
export function summarise(event: TaskEvent): string {
  const detail = detailOf(event);
  return detail === undefined ? event.type : `${event.type}: ${detail}`;
}

function detailOf({ type, data }: TaskEvent): string | undefined {
  switch (type) {
    case "call.observed":
      return data.isError ? data.observation.error.code : asText(data.observation);
    case "effect.claimed":
      return `approved by ${data.approvedBy}`;
    case "effect.settled":
    case "effect.conflict":
      return data.outcome;
    case "effect.resolved":
      return `${data.outcome} by ${data.by}`;
    case "effect.checked":
      return data.nextInMs === null ? `${data.answer}, no more checks` : `${data.answer}, again in ${data.nextInMs} ms`;
    case "call.watching":
      return data.inDoubt ? "in doubt" : "running";
    case "approval.requested":
    case "approval.updated":
      return (
        [...(data.changedFacts ?? []), ...(data.changedArgs ?? [])].map(({ path }) => path).join(", ") || undefined
      );
    case "budget.warning":
      return data.dimension;
    case "task.failed":
      return data.error.code;
    default:
      return undefined;
  }
}
