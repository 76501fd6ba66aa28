import { Store } from "@rienda/engine";
import { BatchAnnouncements } from "./batch-announcements.ts";
import { Credentials } from "./credentials.ts";
import { DecisionLinks } from "./decision-links.ts";
import { Deliveries } from "./deliveries.ts";
import { Drafts } from "./drafts.ts";
import { Erasures } from "./erasures.ts";
import { Figures } from "./figures.ts";
import { GatewayWaits } from "./gateway-waits.ts";
import { Grants } from "./grants.ts";
import { LedgerLog } from "./ledger-log/ledger-log.ts";
import { People } from "./people.ts";
import { RequestIndexes } from "./request-indexes.ts";
import { Schedules } from "./schedules.ts";
import { Sessions } from "./sessions.ts";
import { StepSizes } from "./step-sizes.ts";
import { Trials } from "./trials.ts";
import { WorkerKey } from "./worker-key.ts";

/** The engine's store, with all that the services keep besides. */
export class ServiceStore extends Store {
  readonly drafts = new Drafts(this.adapter.documents);
  readonly trials = new Trials(this.adapter, this.log);
  readonly workerKey = new WorkerKey(this.adapter, this.log);
  readonly credentials = new Credentials(this.adapter);
  readonly people = new People(this.adapter.documents, this.records, this.credentials);
  readonly sessions = new Sessions(this.adapter.documents, this.adapter.hints);
  readonly deliveries = new Deliveries(this, this.records);
  readonly decisionLinks = new DecisionLinks(this);
  readonly batchAnnouncements = new BatchAnnouncements(this.adapter.documents);
  readonly schedules = new Schedules(this.adapter.documents);
  readonly erasures: Erasures = new Erasures(this);
  readonly requestIndexes = new RequestIndexes(this);
  readonly stepSizes = new StepSizes(this.adapter);
  readonly ledgerLog = new LedgerLog(this);
  readonly grants = new Grants(this);
  readonly figures = new Figures(this);
  readonly gatewayWaits = new GatewayWaits(this.adapter, this.tasks);
}
