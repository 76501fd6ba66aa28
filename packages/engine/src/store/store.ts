import { randomBytes } from "node:crypto";
import { RiendaError } from "@rienda/protocol";
import { untilAnswered } from "../away.ts";
import { ProvenanceFinder } from "../call/provenance.ts";
import { Dispatch, type DispatchOptions } from "../dispatch.ts";
import { History, type HistoryOptions } from "../history/history.ts";
import { Writer } from "../history/writer.ts";
import { Pace } from "../pace.ts";
import type { Adapter, Log } from "../ports/adapter.ts";
import { type Clock, SYSTEM_CLOCK } from "../ports/clock.ts";
import { Tasks, type TasksOptions } from "../tasks.ts";
import { Catalog } from "./catalog.ts";
import { Controls, type ControlsOptions } from "./controls.ts";
import { Files } from "./files.ts";
import { checkFormat } from "./format.ts";
import { LiveText } from "./live-text.ts";
import { Outlines } from "./outlines.ts";
import { QuotaUse } from "./quota-use.ts";
import { Records } from "./records.ts";
import { RollCall } from "./roll-call.ts";
import { upgradeStore } from "./upgrade.ts";

/** One process's view of what tasks need in order to run, over whichever adapter keeps it. */
export class Store {
  readonly adapter: Adapter;
  readonly clock: Clock;
  readonly leaseMs: number;
  readonly log: Log;
  readonly history: History;
  readonly writer: Writer;
  readonly dispatch: Dispatch;
  readonly pace: Pace;
  readonly tasks: Tasks;
  readonly records: Records;
  readonly catalog: Catalog;
  readonly controls: Controls;
  readonly quotaUse: QuotaUse;
  readonly provenance: ProvenanceFinder;
  readonly files: Files;
  readonly liveText: LiveText;
  readonly rollCall: RollCall;
  #isChecked = false;

  constructor(
    given: Omit<TasksOptions, "clock"> &
      HistoryOptions &
      DispatchOptions &
      ControlsOptions & { clock?: Clock; wideBytes?: number },
  ) {
    this.history = new History(given);
    this.writer = new Writer(given.adapter, this.history);
    const options = { clock: SYSTEM_CLOCK, ...given, adapter: withCountedDocuments(given.adapter, this.writer) };
    const { adapter, clock, leaseMs } = options;
    this.adapter = adapter;
    this.clock = clock;
    this.leaseMs = leaseMs;
    this.log = options.log;
    this.rollCall = new RollCall(adapter.presence, clock, leaseMs);
    this.controls = new Controls(adapter, given);
    this.quotaUse = new QuotaUse(adapter, this.controls, clock);
    this.pace = new Pace(clock);
    this.dispatch = new Dispatch(options);
    const outlines = new Outlines(adapter.tasks, given.wideBytes);
    this.records = new Records(adapter, outlines);
    const { writer, dispatch, pace, rollCall, controls, quotaUse } = this;
    this.tasks = new Tasks(options, { writer, dispatch, outlines, pace, rollCall, controls, quotaUse });
    this.catalog = new Catalog(adapter);
    this.files = new Files(options, this.records);
    this.provenance = new ProvenanceFinder(this.tasks, this.files);
    this.liveText = new LiveText(adapter.hints);
  }

  get isOpen(): boolean {
    return this.#isChecked;
  }

  get isReady(): boolean {
    return this.#isChecked && this.adapter.isConnected;
  }

  /**
   * Waits for the store, however long it takes, and checks it. Throws if its data is from a newer release, or if it
   * could lose a claim in a crash and `assumeDurable` is not set.
   */
  async open({ assumeDurable = false } = {}): Promise<void> {
    if (this.#isChecked) return;
    await untilAnswered(this, async () => {
      await this.adapter.open();
      await this.#checkDurability(assumeDurable);
      const format = await checkFormat(this.adapter.documents);
      await this.writer.beat();
      await upgradeStore(this.adapter, this.writer, format);
    });
    this.#isChecked = true;
  }

  /** 32 random bytes in base64 that all replicas share, made by whichever asks first. */
  async installationSecret(): Promise<string> {
    const { documents } = this.adapter;
    const stored = await documents.get("secret", "links");
    if (stored !== undefined) return stored;
    await documents.write([{ kind: "secret", id: "links", text: randomBytes(32).toString("base64"), onlyIfNew: true }]);
    return this.installationSecret();
  }

  async #checkDurability(isAssumed: boolean): Promise<void> {
    const { problems, remedy } = await this.adapter.undurability();
    if (problems.length === 0) return;
    if (isAssumed) return this.log.warn({ problems }, "The store counts as durable only by RIENDA_ASSUME_DURABLE.");
    throw new RiendaError(
      "store_not_durable",
      `The store could forget a claim, and an effect would then run twice. ${problems.join(" ")}`,
      `${remedy} If you know that this store keeps every write that it acknowledges, set RIENDA_ASSUME_DURABLE=true.`,
    );
  }
}

function withCountedDocuments(adapter: Adapter, writer: Writer): Adapter {
  const documents: Adapter["documents"] = {
    get: (kind, id) => adapter.documents.get(kind, id),
    all: (kind) => adapter.documents.all(kind),
    write: (changes) => writer.writeDocuments(changes),
  };
  // Spreading the adapter would freeze the values of its getters.
  return Object.create(adapter, { documents: { value: documents } }) as Adapter;
}
