import { digest, type EffectClass, type Json, type JsonObject } from "@rienda/protocol";
import { type Effect, proofOf } from "./effect.ts";
import type { Key, Shared } from "./shared.ts";
import type { TaskState } from "./state.ts";

// With no key, only its arguments show that a call repeats an effect. So a task keeps a mark of each such effect in its
// state, where looking costs no request. While it has sub-agents at work, the whole tree shares its marks under one
// key, which a claim has as a condition. Of two siblings that race, the second then sees the first.

/** `<hash of the tool and its arguments> <effect>`. A task's own effects go without the part of their id that names it. */
type Mark = string;

interface Action {
  tool: string;
  args: JsonObject;
  effectiveArgs?: Json | undefined;
}

/** A clash costs only a needless question, and every mark is written with every commit, so the hash is short. */
const HASH_LENGTH = 10;

/** Whether nothing but its arguments can stop a harmful repeat. A tool that declares no effect may be irreversible. */
export function needsMark(effect: EffectClass, key: string | null): boolean {
  return key === null && (effect === "irreversible" || effect === "unknown");
}

/** As written and as read, since a schema can make two spellings one, or add a default that differs each time. */
function hashesOf({ tool, args, effectiveArgs }: Action): string[] {
  const forms = effectiveArgs === undefined ? [args] : [args, effectiveArgs];
  return forms.map((form) => digest([tool, form]).slice(0, HASH_LENGTH));
}

function ownPrefix({ id }: TaskState): string {
  return ` ${id.replace("task_", "eff_")}_`;
}

function spelledOut(state: TaskState, mark: Mark): Mark {
  return mark.includes(" eff_") ? mark : mark.replace(" ", ownPrefix(state));
}

/** The task's marks as its relatives can read them. */
export function marksOf(state: TaskState): Mark[] {
  return (state.marks ?? []).map((mark) => spelledOut(state, mark));
}

/**
 * An effect is marked unless it is known not to have happened. A person's "no" is not enough while its try may still be
 * running. `prefix` is left out of its id.
 */
function marked(marks: Mark[], effect: Effect, prefix = " "): Mark[] {
  const suffix = ` ${effect.id}`.replace(prefix, " ");
  const mayHaveHappened = effect.status !== "failed" || proofOf(effect) !== undefined || Boolean(effect.keyHeldUntil);
  if (marks.some((mark) => mark.endsWith(suffix)) === mayHaveHappened) return marks;
  return mayHaveHappened
    ? [...marks, ...hashesOf(effect).map((hash) => hash + suffix)]
    : marks.filter((mark) => !mark.endsWith(suffix));
}

/** The task after one of its effects changed. A task with no agent makes one call, and so repeats none. */
export function withMarkOf(state: TaskState, effect: Effect): TaskState {
  if (!state.agent || !needsMark(effect.class, effect.key)) return state;
  return { ...state, marks: marked(state.marks ?? [], effect, ownPrefix(state)) };
}

/** The key of the marks that the task shares, while it has a parent or a child. */
function sharedMarksKey({ id, heritage, children }: TaskState): Key<{ marks: Mark[] }> | undefined {
  return heritage || children ? `marks-${heritage?.ancestors[0] ?? id}` : undefined;
}

/**
 * Keeps the shared marks up to date with one event. The top task shares its marks when it starts a first child, and takes
 * the key away once its last child has ended. By then it has been told all of their marks.
 */
export function shareMarks(shared: Shared, before: TaskState, after: TaskState, effect?: Effect): void {
  const [had, has] = [sharedMarksKey(before), sharedMarksKey(after)];
  if (has && !had) shared.set(has, { marks: marksOf(after) });
  if (had && !has) shared.set(had, null);
  if (!had || !has || !effect || !needsMark(effect.class, effect.key)) return;
  const marks = shared.get(has)?.marks;
  const next = marks && marked(marks, effect);
  if (next && next !== marks) shared.set(has, { marks: next });
}

/** The effects of the task, and of its relatives, that ran with these arguments and may have happened. */
export function effectsRepeatedBy(state: TaskState, shared: Shared, action: Action): string[] {
  const key = sharedMarksKey(state);
  const marks = [...(state.marks ?? []), ...((key && shared.get(key)?.marks) || [])];
  const hashes = marks.length > 0 ? hashesOf(action) : [];
  const same = marks.filter((mark) => hashes.some((hash) => mark.startsWith(hash)));
  return [...new Set(same.map((mark) => spelledOut(state, mark).slice(HASH_LENGTH + 1)))];
}
