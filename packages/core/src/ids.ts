import { randomInt, randomUUID } from "node:crypto";
import { digest } from "@rienda/protocol";

// Every id inside a task contains the task id's 20 characters, so it leads to its task without an index.
const STEM = /^[a-z]+_([0-9a-z]{20})(?:_\d+)*$/;

let lastMinted = 0;

/** `randomInt` draws from a pool that Node keeps, so it costs far less than a call of `randomBytes`. */
export function randomHex(bytes: number): string {
  let hex = "";
  while (hex.length < 2 * bytes)
    hex += randomInt(2 ** 24)
      .toString(16)
      .padStart(6, "0");
  return hex.slice(0, 2 * bytes);
}

/** Ids minted by one process sort in order of creation. */
export function mintId(prefix: string): string {
  lastMinted = Math.max(lastMinted + 1, Date.now() * 36);
  const random = (BigInt(`0x${randomHex(8)}`) % 36n ** 10n).toString(36);
  return `${prefix}_${lastMinted.toString(36).padStart(10, "0")}${random.padStart(10, "0")}`;
}

export function mintTaskId(): string {
  return mintId("task");
}

export function mintToken(): string {
  return randomUUID();
}

export function taskIdOf(id: string): string | undefined {
  const stem = STEM.exec(id)?.[1];
  return stem && `task_${stem}`;
}

/** A call's id is short and plain enough for every provider to accept as a tool call id. */
export function callId(taskId: string, step: number, position: number): string {
  return `${withPrefix("call", taskId)}_${step}_${position}`;
}

export { batchIdOf } from "@rienda/protocol";

export function effectId(toolCallId: string): string {
  return withPrefix("eff", toolCallId);
}

/** The id is the same for every attempt, so that a receiver can recognise a repeat. `endpoint` is all digits. */
export function deliveryId(taskId: string, seq: number, endpoint: string): string {
  return `${withPrefix("msg", taskId)}_${seq}_${endpoint}`;
}

/** `lock` is from `callbackLockOf`. A try with another secret has another id, so an old URL cannot settle it. */
export function callbackId(toolCallId: string, lock: string): string {
  return `${withPrefix("cb", toolCallId)}_${lock}`;
}

export function effectIdOfCallback(id: string): string {
  return effectId(id.replace(/_\d+$/, ""));
}

/** What the outside service is given. The trace's random id keeps it from being guessed, or from colliding with another installation's. */
export function idempotencyKeyOf({ trace }: { trace: { spanId: string } }, toolCallId: string): string {
  return digest([trace.spanId, toolCallId]);
}

/** The id of an act that is the same act whoever writes it, and however often. */
export function actId(...identity: (string | number)[]): string {
  return `act_${digest(identity).slice(0, 20)}`;
}

/** Like a minted id, it sorts by the time of its making. */
export function grantId(now: number, key: string, head: string): string {
  return `grant_${now.toString(36).padStart(9, "0")}${digest([key, head]).slice(0, 11)}`;
}

export function messageId(taskId: string, seq: number): string {
  return `${withPrefix("told", taskId)}_${seq}`;
}

/** The id is derived, so creating a child twice makes one task. `head` differs if a failover reuses a call id. */
export function childId(toolCallId: string, head: string): string {
  const own = BigInt(`0x${digest([toolCallId, head]).slice(0, 16)}`) % 36n ** 10n;
  return `${withPrefix("task", toolCallId).slice(0, 15)}${own.toString(36).padStart(10, "0")}`;
}

export function noteId(toolCallId: string): string {
  return withPrefix("mem", toolCallId);
}

/** A step that is lost and taken again reuses its call ids. Adding the loss's time keeps request ids unique. */
function afterLoss(id: string, lostAt: number | undefined): string {
  return lostAt === undefined ? id : `${id}_${lostAt}`;
}

export function questionId(toolCallId: string, lostAt?: number): string {
  return afterLoss(withPrefix("ask", toolCallId), lostAt);
}

/** A call is asked about again when its contract or its rule changes; `round` counts from 1. */
export function approvalId(toolCallId: string, round: number, lostAt?: number): string {
  return afterLoss(withPrefix("apr", toolCallId) + (round === 1 ? "" : `_${round}`), lostAt);
}

function withPrefix(prefix: string, id: string): string {
  return prefix + id.slice(id.indexOf("_"));
}
