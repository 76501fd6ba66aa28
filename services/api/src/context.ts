import type { Prices } from "@rienda/models";
import type { Agents, Config, Environment, SlackConfig, Trigger } from "@rienda/project";
import type { Quota } from "@rienda/protocol";
import type { ServiceStore } from "@rienda/records";
import type { Logger } from "@rienda/telemetry";
import type { Issuer } from "./access/issuer.ts";
import type { OpenRequests } from "./inbox/open-requests.ts";
import type { Settings } from "./settings.ts";

/** What every route works with. */
export interface Api {
  store: ServiceStore;
  openRequests: OpenRequests;
  log: Logger;
  settings: Settings;
  /** Replaced as a whole on a reload. */
  project: Agents & {
    folder: string;
    config: Config;
    prices: Prices;
    slack: SlackConfig | undefined;
    issuer: Issuer | undefined;
    quotas: Quota[];
    triggers: Map<string, Trigger>;
  };
  env: Environment;
  /** With any change to the project's `.env` since the start. */
  readEnv(): Environment;
  /** Fires at shutdown. */
  stopping: AbortSignal;
  /** Whether the whole process takes work. */
  isReady(): boolean;
  /** Called then too, to end long polls and streams. A signal gets slower with each listener, and these are thousands. */
  watchers: Set<() => void>;
}
