import { mintToken } from "@rienda/core";
import type { Adapter } from "../ports/adapter.ts";
import type { DocumentChange } from "../ports/documents.ts";
import { STALE_STAMP, type Stamp, type Survey, type WriteCount } from "../ports/history.ts";
import type { Commit } from "../ports/tasks.ts";
import type { History } from "./history.ts";
import { isKept, writerName } from "./signs.ts";

/** The time between two checks of the store by one process. */
interface Era {
  number: number;
  survey: Survey;
  stamp: Stamp;
  /** The highest count that the witness has been sent, and whether it took it. */
  witnessed?: { count: number; isTaken: Promise<boolean> };
}

/**
 * Stamps this process's writes. The store refuses a stamp that was made for another server, or that counts more writes
 * than it holds. So after a failover or a restore, this process commits nothing until it has checked the store's history.
 */
export class Writer {
  readonly #adapter: Adapter;
  readonly #history: History;
  readonly #process = mintToken();
  /** The last write count that the store acknowledged for each of this process's writer names, one per era. */
  readonly #acknowledged = new Map<string, WriteCount>();
  #era: Era | undefined;
  #checking: Promise<Era> | undefined;
  #eras = 0;

  constructor(adapter: Adapter, history: History) {
    this.#adapter = adapter;
    this.#history = history;
  }

  /** Changes whenever the store may have gone back in time. What was read in an earlier era may no longer be true. */
  get era(): number {
    return this.#eras;
  }

  /** Resolves with `false` if the commit, which was decided on a read from `era`, has to be decided again. */
  async commit(commit: Commit, era: number): Promise<boolean> {
    const current = this.#era ?? (await this.#check());
    if (current.number !== era) return false;
    const answer = await this.#adapter.tasks.commit(commit, current.stamp);
    return answer !== "conflict" && this.#lasts(current, answer);
  }

  /** Writes documents and then a stamp, so that losing a pause or a key's revocation is noticed too. */
  async writeDocuments(changes: DocumentChange[]): Promise<void> {
    for (let isCounted = false; !isCounted; ) {
      const current = this.#era ?? (await this.#check());
      await this.#adapter.documents.write(changes);
      isCounted = await this.#stamp(current, false);
    }
  }

  /** A heartbeat. It shows that this process runs, and detects a loss even when there is nothing to commit. */
  async beat(): Promise<void> {
    while (!(await this.#stamp(this.#era ?? (await this.#check()), false)));
  }

  /** Records a clean stop, so that the silence after it is not taken for a restore. */
  async signOff(): Promise<void> {
    if (this.#era) await this.#stamp(this.#era, true);
  }

  async #stamp(era: Era, isLast: boolean): Promise<boolean> {
    return this.#lasts(era, await this.#adapter.history.stamp(era.stamp, isLast));
  }

  /** Whether a write can be relied on: it was stored, and no check of the store can have overlooked it. */
  async #lasts(era: Era, answer: WriteCount | typeof STALE_STAMP): Promise<boolean> {
    if (answer === STALE_STAMP) {
      if (this.#era === era) await this.#check();
      return false;
    }
    if (answer.count > era.stamp.count) {
      era.stamp = { ...era.stamp, count: answer.count };
      this.#acknowledged.set(answer.writer, answer);
    }
    if (!(await this.#isWitnessed(era, answer)) && this.#era === era) this.#era = undefined;
    const { survey } = this.#era ?? (await this.#check());
    if (survey.server === era.survey.server || isKept(survey, answer)) return true;
    // The answer came late, from a server that has been replaced, so the last check may not have known of this write.
    await this.#check();
    return false;
  }

  #isWitnessed(era: Era, count: WriteCount): Promise<boolean> | true {
    const { history, isUnavailable } = this.#adapter;
    if (!history.witness) return true;
    if (!era.witnessed || era.witnessed.count < count.count) {
      // Only the API gets an error when the witness is down, and the API starts no effect. Workers wait instead.
      const isTaken = history.witness.note(era.survey, count).catch((error: unknown) => {
        if (!isUnavailable(error)) throw error;
        return true;
      });
      era.witnessed = { count: count.count, isTaken };
    }
    return era.witnessed.isTaken;
  }

  #check(): Promise<Era> {
    this.#era = undefined;
    this.#checking ??= this.#beginEra().finally(() => {
      this.#checking = undefined;
    });
    return this.#checking;
  }

  async #beginEra(): Promise<Era> {
    const survey = await this.#history.check([...this.#acknowledged.values()]);
    const number = ++this.#eras;
    const stamp = { writer: writerName(this.#process, number), server: survey.server, count: 0 };
    this.#era = { number, survey, stamp };
    return this.#era;
  }
}
