import { RiendaError } from "@rienda/protocol";
import { untilAnswered } from "../away.ts";
import { OriginFinder } from "../call/origins.ts";
import { History, type HistoryOptions } from "../history/history.ts";
import { Writer } from "../history/writer.ts";
import type { Adapter, Log } from "../ports/adapter.ts";
import { type Clock, SYSTEM_CLOCK } from "../ports/clock.ts";
import { Tasks, type TasksOptions } from "../tasks.ts";
import { Catalog } from "./catalog.ts";
import { Controls } from "./controls.ts";
import { Credentials } from "./credentials.ts";
import { Deliveries } from "./deliveries.ts";
import { Drafts } from "./drafts.ts";
import { Erasures } from "./erasures.ts";
import { Figures } from "./figures.ts";
import { Files } from "./files.ts";
import { checkFormat } from "./format.ts";
import { GatewayWaits } from "./gateway-waits.ts";
import { LiveText } from "./live-text.ts";
import { People } from "./people.ts";
import { QuotaUse } from "./quota-use.ts";
import { Records } from "./records.ts";
import { RollCall } from "./roll-call.ts";
import { Schedules } from "./schedules.ts";
import { Sessions } from "./sessions.ts";
import { Trials } from "./trials.ts";
import { upgradeStore } from "./upgrade.ts";

/** One process's view of everything that Rienda keeps, over whichever adapter keeps it. */
export class Store {
  readonly adapter: Adapter;
  readonly clock: Clock;
  readonly leaseMs: number;
  readonly log: Log;
  readonly history: History;
  readonly writer: Writer;
  readonly tasks: Tasks;
  readonly records: Records;
  readonly catalog: Catalog;
  readonly controls: Controls;
  readonly quotaUse: QuotaUse;
  readonly origins: OriginFinder;
  readonly drafts: Drafts;
  readonly trials: Trials;
  readonly credentials: Credentials;
  readonly people: People;
  readonly sessions: Sessions;
  readonly deliveries: Deliveries;
  readonly erasures: Erasures;
  readonly files: Files;
  readonly schedules: Schedules;
  readonly figures: Figures;
  readonly liveText: LiveText;
  readonly gatewayWaits: GatewayWaits;
  readonly rollCall: RollCall;
  #isChecked = false;

  constructor(given: Omit<TasksOptions, "clock"> & HistoryOptions & { clock?: Clock }) {
    this.history = new History(given);
    this.writer = new Writer(given.adapter, this.history);
    const options = { clock: SYSTEM_CLOCK, ...given, adapter: withCountedDocuments(given.adapter, this.writer) };
    const { adapter, clock, leaseMs } = options;
    this.adapter = adapter;
    this.clock = clock;
    this.leaseMs = leaseMs;
    this.log = options.log;
    this.rollCall = new RollCall(adapter.presence, clock, leaseMs);
    this.controls = new Controls(adapter, clock);
    this.quotaUse = new QuotaUse(adapter, this.controls);
    this.records = new Records(adapter);
    const { writer, rollCall, controls, quotaUse } = this;
    this.tasks = new Tasks(options, { writer, rollCall, controls, quotaUse });
    this.origins = new OriginFinder(this.tasks);
    this.catalog = new Catalog(adapter);
    this.drafts = new Drafts(adapter.documents);
    this.trials = new Trials(adapter, options.log);
    this.credentials = new Credentials(adapter.documents);
    this.people = new People(adapter.documents, this.records, this.credentials);
    this.sessions = new Sessions(adapter.documents, adapter.hints);
    this.deliveries = new Deliveries(options, this.records);
    this.files = new Files(options, this.records);
    this.schedules = new Schedules(adapter.documents);
    this.erasures = new Erasures(options, this.records, this.deliveries, this.files);
    this.figures = new Figures(adapter, this.catalog);
    this.liveText = new LiveText(adapter.hints);
    this.gatewayWaits = new GatewayWaits(adapter, this.tasks);
  }

  get isOpen(): boolean {
    return this.#isChecked;
  }

  get isReady(): boolean {
    return this.#isChecked && this.adapter.isConnected;
  }

  /**
   * Waits for the store, however long it takes, and checks it. Throws if its data is from a newer release, or if it
   * could forget a claim in a crash and nobody vouches for it.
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
  // Not a copy, because an adapter has getters.
  return Object.create(adapter, { documents: { value: documents } }) as Adapter;
}
