import { digest, type EffectClass, type Json, type JsonObject } from "@rienda/protocol";
import { type Effect, proofOf } from "./effect.ts";
import type { Key, Shared } from "./shared.ts";
import type { TaskState } from "./state.ts";

// If a tool has no key, only equal arguments show that a call repeats an effect. So a task keeps a mark (a hash of the
// arguments) for each such effect in its state. While sub-agents work, the whole tree keeps its marks under one shared
// key, which is a condition of each claim. Of two siblings that race, the second then sees the first.

/** `<hash of the tool and its arguments> <effect id>`. A task omits its own id's part from its own effects. */
type Mark = string;

interface Action {
  tool: string;
  args: JsonObject;
  effectiveArgs?: Json | undefined;
}

/** The hash is short, because every commit writes every mark, and a collision costs only a needless approval. */
const HASH_LENGTH = 10;

/** Whether an effect has no key, and a repeat could do harm. An undeclared effect may be irreversible. */
export function needsMark(effect: EffectClass, key: string | null): boolean {
  return key === null && (effect === "irreversible" || effect === "unknown");
}

/** Hashes the arguments as written and as read. A schema can normalise them, or add a default that varies. */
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

/** The task's marks with full effect ids, for its parent and children to read. */
export function marksOf(state: TaskState): Mark[] {
  return (state.marks ?? []).map((mark) => spelledOut(state, mark));
}

/** An effect that a person has settled as `did_not_happen` still counts while one of its tries may be running. */
export function mayHaveHappened(effect: Effect): boolean {
  return effect.status !== "failed" || proofOf(effect) !== undefined || Boolean(effect.keyHeldUntil);
}

/** Adds or removes the effect's marks. `prefix` is left out of the effect's id. */
function marked(marks: Mark[], effect: Effect, prefix = " "): Mark[] {
  const suffix = ` ${effect.id}`.replace(prefix, " ");
  const isMarked = mayHaveHappened(effect);
  if (marks.some((mark) => mark.endsWith(suffix)) === isMarked) return marks;
  return isMarked
    ? [...marks, ...hashesOf(effect).map((hash) => hash + suffix)]
    : marks.filter((mark) => !mark.endsWith(suffix));
}

/** Updates the task's marks for this effect. A task with no agent makes one call, and so needs none. */
export function withMarkOf(state: TaskState, effect: Effect): TaskState {
  if (!state.agent || !needsMark(effect.class, effect.key)) return state;
  return { ...state, marks: marked(state.marks ?? [], effect, ownPrefix(state)) };
}

/** The key of the marks that the task shares, while it has a parent or a child. */
function sharedMarksKey({ id, heritage, children }: TaskState): Key<{ marks: Mark[] }> | undefined {
  return heritage || children ? `marks-${heritage?.ancestors[0] ?? id}` : undefined;
}

/**
 * Keeps the shared marks up to date with one event. The top task writes the key when it starts its first child, and
 * deletes it once its last child has ended. By then its own state has all of the children's marks.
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
  if (state.mayRepeat) return [state.mayRepeat];
  const key = sharedMarksKey(state);
  const marks = [...(state.marks ?? []), ...((key && shared.get(key)?.marks) || [])];
  const hashes = marks.length > 0 ? hashesOf(action) : [];
  const same = marks.filter((mark) => hashes.some((hash) => mark.startsWith(hash)));
  return [...new Set(same.map((mark) => spelledOut(state, mark).slice(HASH_LENGTH + 1)))];
}
