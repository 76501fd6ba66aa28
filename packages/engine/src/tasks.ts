import { type Command, type Refusal, type Reply, relativesTold, type TaskState } from "@rienda/core";
import { type Intent, messageOf, RiendaError, type TaskEvent, type TaskSpec } from "@rienda/protocol";
import { AWAY_RETRY_MS } from "./away.ts";
import { type Change, commitOf, emptyCommit, untouchedApprovals } from "./commit.ts";
import type { Dispatch } from "./dispatch.ts";
import type { Writer } from "./history/writer.ts";
import type { Pace } from "./pace.ts";
import type { Adapter, Log, WhenAway } from "./ports/adapter.ts";
import { type Clock, sleep } from "./ports/clock.ts";
import type { Commit, LineMove } from "./ports/tasks.ts";
import { sharedReads } from "./shared-reads.ts";
import type { Snapshot } from "./snapshot.ts";
import type { Controls } from "./store/controls.ts";
import { currentState } from "./store/format.ts";
import type { Outlines } from "./store/outlines.ts";
import type { QuotaUse } from "./store/quota-use.ts";
import type { RollCall } from "./store/roll-call.ts";
import { TaskDeleted } from "./task-deleted.ts";
import { type Basis, decideOn } from "./world.ts";

export type Executed = Snapshot & Reply;

export interface TasksOptions {
  adapter: Adapter;
  clock: Clock;
  leaseMs: number;
  whenAway: WhenAway;
  log: Log;
  onCommit(change: Change): void;
}

/** A function is called anew after each read of the task, so that what it reads is covered by the commit's config version. */
export type CommandSource = Command | ((configVersion: string) => Promise<Command>);

interface Pending {
  command: CommandSource;
  known: Snapshot | undefined;
  outcome: PromiseWithResolvers<Executed | undefined>;
}

interface Collaborators {
  writer: Writer;
  dispatch: Dispatch;
  outlines: Outlines;
  pace: Pace;
  rollCall: RollCall;
  controls: Controls;
  quotaUse: QuotaUse;
}

interface Attempt {
  snapshot: Snapshot;
  change: Change;
  wrote: boolean;
}

/** Deciding and storing a commit blocks this process and the store, so commits are kept small. */
const MAX_COMMANDS_PER_COMMIT = 16;

const EFFECT_ERASED: Refusal = {
  code: "not_undoable",
  message: "The effect has just been erased, or has left the ledger.",
  remedy: "Take it back by hand.",
};

function refusalIn({ replies }: Change): Refusal | undefined {
  return replies.find(({ refusal }) => refusal)?.refusal;
}

/** The one loop by which a task changes: read, decide, commit, and only then send the jobs that became owed. */
export class Tasks {
  readonly #options: TasksOptions;
  readonly #with: Collaborators;
  readonly #mailboxes = new Map<string, Pending[]>();
  readonly #read = sharedReads((taskId) => this.#readAlone(taskId));

  constructor(options: TasksOptions, collaborators: Collaborators) {
    this.#options = options;
    this.#with = collaborators;
  }

  async read(taskId: string): Promise<Snapshot | undefined> {
    const basis = await this.#read(taskId);
    return basis.state && (basis as Snapshot);
  }

  /** Throws `TaskDeleted` if the key has outlived its task. */
  async readByKey(idempotencyKey: string, missingId?: string): Promise<Snapshot | undefined> {
    const { idempotentTask } = await this.#options.adapter.tasks.look({ idempotencyKey });
    if (idempotentTask === null) return undefined;
    if (idempotentTask === missingId) throw new TaskDeleted(missingId);
    // The task may have been deleted since the look, together with its key, so only a second look can tell.
    return (await this.readDurably(idempotentTask)) ?? this.readByKey(idempotencyKey, idempotentTask);
  }

  /** The events after `afterSeq`, oldest first and as they were stored. */
  journal(taskId: string, afterSeq = 0, count?: number): Promise<{ events: TaskEvent[]; bytes: number }> {
    return this.#options.adapter.tasks.journal(taskId, afterSeq, count);
  }

  /** Whether the journal still contains the last event of this state. A failover may have lost it. */
  async isInJournal({ id, seq, head }: TaskState): Promise<boolean> {
    return (await this.journal(id, seq - 1, 1)).events[0]?.hash === head;
  }

  /** Reads the store's time and config version for a task that is yet to be created. */
  readBeforeCreating(taskId: string): Promise<Basis> {
    return this.#read(taskId);
  }

  /**
   * Creates the task, or returns the earlier one that has the same idempotency key. `next` goes into the same commit.
   * Passing what `readBeforeCreating` gave as `known` saves a read.
   */
  async create(spec: TaskSpec, intent?: Intent, next: Command[] = [], known?: Basis): Promise<Snapshot> {
    const created = await this.createUnlessRefused(spec, intent, next, known);
    if ("state" in created) return created;
    throw new RiendaError(created.code, created.message, created.remedy);
  }

  /** Like `create`, for when a command of `next` can be refused. Nothing is stored then. */
  async createUnlessRefused(
    spec: TaskSpec,
    intent: Intent | undefined,
    next: Command[],
    known?: Basis,
  ): Promise<Snapshot | Refusal> {
    const key = spec.idempotency?.key;
    for (let first: Basis | undefined; ; known = undefined) {
      const repeated = key && (await this.readByKey(key));
      if (repeated) return repeated;
      const basis = known ?? (await this.#read(spec.id));
      const earlier = basis.state && (await this.readDurably(basis.state.id));
      if (earlier) return earlier;
      if (basis.state) continue;
      if ((spec.undoes || spec.undoesTask) && (await this.#undoesErased(spec))) return EFFECT_ERASED;
      first ??= basis;
      // A failover may have lost an earlier attempt that had already run, so the task is dated from that attempt.
      const dated = first.era === basis.era ? spec : { since: first.now, ...spec };
      const attempt = await this.#attempt(
        basis,
        [{ type: "create", spec: dated, intent }, ...next],
        key ? { take: key } : null,
      );
      if (!attempt) continue;
      const refusal = refusalIn(attempt.change);
      if (refusal) return refusal;
      await this.#with.dispatch.send(attempt.snapshot, 0);
      return attempt.snapshot;
    }
  }

  /** An erasure changes the config version. So if this is asked after a read, a commit on that read copies nothing erased. */
  async #undoesErased({ undoes, undoesTask }: TaskSpec): Promise<boolean> {
    const ids = (undoes ? [undoes] : (undoesTask?.effects ?? [])).map(({ effectId }) => effectId);
    const effects = await Promise.all(ids.map((id) => this.#options.adapter.records.get("effects", id)));
    return effects.some((effect) => !effect || effect.erased);
  }

  /** Frees the task's idempotency key, so that the same request makes a new task. Not if the task has changed. */
  async freeIdempotencyKey(state: TaskState): Promise<void> {
    if (!state.idempotency) return;
    const basis = await this.#read(state.id);
    if (basis.state?.head === state.head)
      await this.#attempt(basis, [{ type: "tick" }], { free: state.idempotency.key });
  }

  async freeKeyOfDeleted(taskId: string, key: string): Promise<void> {
    const { writer } = this.#with;
    while (!(await this.read(taskId)))
      if (await writer.commit({ ...emptyCommit(taskId), idempotency: { free: key } }, writer.era)) return;
  }

  /** Resolves once the command's decision is durable; with `undefined` if there is no such task. */
  execute(taskId: string, command: CommandSource, known?: Snapshot): Promise<Executed | undefined> {
    const pending: Pending = { command, known, outcome: Promise.withResolvers() };
    const mailbox = this.#mailboxes.get(taskId);
    if (mailbox) mailbox.push(pending);
    else void this.#drain(taskId, [pending]);
    return pending.outcome.promise;
  }

  /** Commands that arrive while a task's commit is under way go into the next one together. */
  async #drain(taskId: string, mailbox: Pending[]): Promise<void> {
    this.#mailboxes.set(taskId, mailbox);
    let latest: Snapshot | undefined;
    while (mailbox.length > 0) {
      const batch = mailbox.splice(0, MAX_COMMANDS_PER_COMMIT);
      for (const { known } of batch) if (known && known.state.seq > (latest?.state.seq ?? 0)) latest = known;
      try {
        const attempt = await this.#untilCommitted(taskId, batch, latest);
        latest = attempt?.snapshot;
        for (const [index, { outcome }] of batch.entries()) {
          const reply = attempt?.change.replies[index];
          outcome.resolve(reply && { ...attempt.snapshot, ...reply });
        }
      } catch (error) {
        latest = undefined;
        for (const { outcome } of batch) outcome.reject(error);
      }
    }
    this.#mailboxes.delete(taskId);
  }

  /** A conflict means reading and deciding again. It never means running a tool or a model again. */
  async #untilCommitted(taskId: string, batch: Pending[], known?: Snapshot): Promise<Attempt | undefined> {
    const { adapter, clock, whenAway } = this.#options;
    let firstSeq: number | undefined;
    for (let cached = known; ; cached = undefined) {
      try {
        const basis = cached ?? (await this.read(taskId));
        if (!basis) return undefined;
        // A store that has failed over can be behind an earlier read.
        firstSeq = Math.min(firstSeq ?? basis.state.seq, basis.state.seq);
        const commands = await Promise.all(batch.map((pending) => this.#unlessOnLostHistory(pending, basis)));
        const attempt = await this.#attempt(basis, commands, null, batch);
        // A decision that wrote nothing had no conditions checked, so it counts only if it was made on a fresh read.
        if (!attempt || (cached && !attempt.wrote)) continue;
        // Sending from `firstSeq` also covers the jobs of an earlier attempt that was stored but whose reply was lost.
        await this.#with.dispatch.send(attempt.snapshot, attempt.change.hasReviewedAll ? 0 : firstSeq, basis.state);
        return attempt;
      } catch (error) {
        if (whenAway === "fail" || !adapter.isUnavailable(error)) throw error;
        await sleep(clock, AWAY_RETRY_MS);
      }
    }
  }

  /**
   * A job is identified by its `seq`, which may be reused for other work after a failover. A command that was based on
   * lost events must not count for that work, so it becomes a tick, which sends whatever is really owed.
   */
  async #unlessOnLostHistory({ command: order, known }: Pending, basis: Snapshot): Promise<Command> {
    const command = typeof order === "function" ? await order(basis.configVersion) : order;
    if (!known || known.era === basis.era || !("seq" in command)) return command;
    return (await this.isInJournal(known.state)) ? command : { type: "tick" };
  }

  /** Returns `undefined` on a conflict. */
  async #attempt(
    basis: Basis,
    commands: Command[],
    idempotency: Commit["idempotency"],
    batch: Pending[] = [],
  ): Promise<Attempt | undefined> {
    const { adapter, leaseMs } = this.#options;
    const { outlines } = this.#with;
    // A worker's snapshot is the read with which it took its job.
    const orders = commands.map((command, index) => ({ command, takenAt: batch[index]?.known?.now }));
    const change = await decideOn({ tasks: adapter.tasks, ...this.#with }, basis, orders);
    if (!change) return undefined;
    const { after, transitions, reliedOn, changedKeys, hasReviewedAll } = change;
    const snapshot = { ...basis, state: after, keys: new Map([...reliedOn.keys, ...changedKeys]) };
    if (!basis.state && refusalIn(change)) return { snapshot, change, wrote: false };
    // A tick is committed even with no events, to move the task's due time. So is every command if reads are not
    // durable: nothing may be acknowledged or started on a state that a failover could take back.
    if (transitions.length + changedKeys.size === 0 && !hasReviewedAll && adapter.readsAreDurable)
      return { snapshot, change, wrote: false };

    const stored = outlines.storedAs(after);
    if (transitions.length > 0) snapshot.isOutline = stored.isOutline === true;
    const commit = { ...commitOf(change, leaseMs), state: stored, idempotency };
    // A store may keep pending approvals in the state alone, and an outline has none.
    if (snapshot.isOutline && !basis.isOutline) commit.records.push(...untouchedApprovals(after, commit.records));
    if (!(await this.#with.writer.commit(commit, basis.era))) return undefined;
    outlines.noteCommitted(after, snapshot.isOutline);
    this.#with.pace.noteCommitted(snapshot);
    this.#with.dispatch.recentEvents?.noteCommitted(change);
    this.#tell(change);
    this.#with.quotaUse.list(after.id, change.allowances, change.now);
    for (const move of commit.lines) this.#advance(after.id, move);
    // The commit has already made these relatives due. Ticking them now only saves the wait for the sweeper.
    for (const id of relativesTold(after, changedKeys)) this.execute(id, { type: "tick" }).catch(() => {});
    return { snapshot, change, wrote: true };
  }

  /** Reads a task for a repeated request. The answer acknowledges what it shows, so the state must be durable. */
  readDurably(taskId: string): Promise<Snapshot | undefined> {
    return this.#options.adapter.readsAreDurable ? this.read(taskId) : this.execute(taskId, { type: "tick" });
  }

  async #readAlone(taskId: string): Promise<Basis> {
    const { adapter, clock } = this.#options;
    const [askedAt, era] = [clock.elapsed(), this.#with.writer.era];
    const { state: stored, now, configVersion } = await adapter.tasks.read(taskId);
    const answeredAt = clock.elapsed();
    const current = stored && (await currentState(adapter.tasks, stored));
    const state = current && (await this.#with.outlines.filledIn(current));
    return {
      state,
      isOutline: stored?.isOutline === true,
      now,
      configVersion,
      era,
      clock,
      askedAt,
      answeredAt,
      keys: new Map(),
    };
  }

  /** The commit is already durable, so an error from a log or a span must not fail it. */
  #tell(change: Change): void {
    try {
      this.#options.onCommit(change);
    } catch (error) {
      this.#options.log.error({ taskId: change.after.id, reason: messageOf(error) }, "A commit was not traced.");
    }
  }

  /** Ticks the task that this move gave a place, so that it need not wait for the sweeper, which is the fallback. */
  #advance(taskId: string, { line, places, move }: LineMove): void {
    if (move === "stay") return;
    this.#options.adapter.tasks
      .look({ front: { line, places } })
      .then(({ front }) => {
        const next = move === "join" ? front.find((id) => id === taskId) : front[places - 1];
        return next ? this.execute(next, { type: "tick" }) : undefined;
      })
      .catch(() => {});
  }
}
