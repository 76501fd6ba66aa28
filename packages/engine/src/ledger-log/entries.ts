import { actEntry, actId, type Deed, effectEntry, type Leaf, type LogEntry, type Plan } from "@rienda/core";
import {
  type Actor,
  type ApiKey,
  BY_RIENDA,
  type EventData,
  iso,
  isReservedName,
  type Pause,
  type RecordedLoss,
} from "@rienda/protocol";
import type { RecordChange } from "../ports/records.ts";

// What goes into the ledger's log. An act that the upgrade can also enter has an id that says which act it is.

/** A commit's entries: one for each person's resolution, one for each grant, one for an erasure of copies, and one for each effect that it writes. */
export function logEntriesOf({ after: task, transitions }: Plan, records: RecordChange[]): LogEntry[] {
  const entries: LogEntry[] = [];
  for (const { event } of transitions) {
    if (event.type === "grant.created") entries.push(actEntry(grantDeed(event.data), event.at));
    if (event.type === "copies.erased")
      entries.push(JSON.stringify({ id: task.id, change: event.type, at: event.at, ...event.data } satisfies Leaf));
    if (event.type !== "effect.resolved" || isReservedName(event.data.by)) continue;
    const { by, effectId: subject, outcome } = event.data;
    entries.push(actEntry({ id: actId(event.hash), type: event.type, by, subject, details: { outcome } }, event.at));
  }
  const at = transitions.at(-1)?.event.at ?? "";
  for (const change of records)
    if (change.collection === "effects" && change.after)
      entries.push(effectEntry(change.after, change.after.status, at, task.adopts ? undefined : task, change));
  return entries;
}

/** It is the act of the last voter. */
function grantDeed({ grant, replaces }: EventData["grant.created"]): Deed {
  const { id, approvalId, rule, tool, votes, expiresAt } = grant;
  const { by = BY_RIENDA, credential } = votes.at(-1) ?? {};
  const details = {
    approvalId,
    rule,
    tool,
    grantedBy: votes.map((vote) => vote.by),
    expiresAt: iso(expiresAt),
    ...(replaces && { replaces }),
  };
  return {
    id: actId("grant.created", id),
    type: "grant.created",
    by,
    credential: credential ?? undefined,
    subject: id,
    details,
  };
}

export function keyDeed(type: "key.created" | "key.revoked", key: ApiKey, actor: Actor): Deed {
  const { id, name, roles, groups, agents, tools } = key;
  return { id: actId(type, id), type, ...actor, subject: id, details: { name, roles, groups, agents, tools } };
}

export function pauseDeed({ id, by, reason, tool, agent, owner, until }: Pause, credential?: string): Deed {
  const details = { reason, tool, agent, owner, ...(until && { until }) };
  return { id: actId("pause.started", id), type: "pause.started", by, credential, subject: id, details };
}

export function unpauseDeed(id: string, actor: Actor, nothingLost: boolean): Deed {
  return {
    id: actId("pause.ended", id),
    type: "pause.ended",
    ...actor,
    subject: id,
    details: nothingLost ? { nothingLost } : {},
  };
}

export function lossDeed({ id, signs, since }: RecordedLoss): Deed {
  return { id: actId("history.lost", id), type: "history.lost", by: BY_RIENDA, subject: id, details: { signs, since } };
}

export function erasureDeed({ id, by, ledger }: { id: string; by: string; ledger: string }, credential?: string): Deed {
  return {
    id: actId("erasure.requested", id),
    type: "erasure.requested",
    by,
    credential,
    subject: id,
    details: { ledger },
  };
}
