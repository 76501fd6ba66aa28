import { setTimeout as delay } from "node:timers/promises";
import { History } from "@rienda/engine/history/history";
import type { Adapter } from "@rienda/engine/ports";
import { checkFormat } from "@rienda/engine/store/format";
import { adapterFor } from "@rienda/host/adapter";
import { commonSettingsSchema } from "@rienda/host/settings";
import { RiendaError } from "@rienda/protocol";
import { show } from "../terminal/listing.ts";
import { lossSummary } from "../terminal/loss-summary.ts";
import { inline, print } from "../terminal/text.ts";
import { type StoreOptions, settingsOf } from "./store.ts";

const SILENT = { info() {}, warn() {}, error() {} };

const CONNECT_MS = 15_000;

function complain(fields: object, message: string): void {
  print(inline("reason" in fields ? `${message} (${fields.reason})` : message), process.stderr);
}

/** A service waits for its store for ever, but a person at a terminal must hear that nothing was done. */
async function openSoon(adapter: Adapter): Promise<void> {
  const opened = adapter.open().then(
    () => true,
    (error: unknown) => (adapter.isUnavailable(error) ? false : Promise.reject(error)),
  );
  if (await Promise.race([opened, delay(CONNECT_MS, false, { ref: false })])) return;
  throw new RiendaError(
    "store_unavailable",
    "The store cannot be reached, so nothing was paused.",
    "Start Redis, and PostgreSQL where that is used, and run this again before you start the services.",
  );
}

/** It does not refuse while services run, because a pause that comes late is still better than none. */
export async function restored(options: StoreOptions): Promise<void> {
  const settings = settingsOf(commonSettingsSchema, options.project, "run `rienda pause` once it has started");
  const setting = settings.RIENDA_DATABASE_URL ? "RIENDA_DATABASE_URL" : "REDIS_URL";
  using adapter = await adapterFor(settings, "fail", { ...SILENT, warn: complain, error: complain });
  await openSoon(adapter);
  // A pause in the wrong store would leave the restored one running, while its operator believes it stopped.
  if ((await adapter.documents.get("format", "")) === undefined)
    throw new RiendaError(
      "invalid_settings",
      `The store at ${setting} holds nothing of Rienda's, so nothing was paused.`,
      "Restore the backup first, and give this command the same settings as the services.",
    );
  await checkFormat(adapter.documents);
  const loss = await new History({ adapter, leaseMs: settings.RIENDA_LEASE_MS, log: SILENT }).declareRestored();
  show(loss, options, () => [
    inline(`Paused all effects in the store at ${setting}. You can start the services now.`),
    "",
    ...lossSummary(loss.id, loss),
  ]);
}
