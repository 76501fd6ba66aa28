import { FORMAT } from "@rienda/core";
import { type Store, untilAnswered } from "@rienda/engine";
import { absenceOf, type SettingsFile } from "@rienda/project";
import { RiendaError } from "@rienda/protocol";

/**
 * Keeps an empty or missing policy.yaml or rienda.yaml from dropping rules, keys and quotas. The store remembers that a
 * file has set something, so a replica that starts without it is refused too.
 */
export class SettingsGuard {
  readonly #store: Store;
  /** The files that have set something in this process, in case the store has lost its record of them. */
  readonly #seen = new Set<string>();

  constructor(store: Store) {
    this.#store = store;
  }

  /** Call it before the file is applied. It waits for the store, and throws if the file must not be applied. */
  async accept(settings: SettingsFile): Promise<void> {
    const { file, presence, setsAnything } = settings;
    if (setsAnything) this.#seen.add(file);
    else if (presence === "written") return;

    const { documents } = this.#store.adapter;
    const isRecorded = (await untilAnswered(this.#store, () => documents.get("settings-file", file))) !== undefined;
    if (!setsAnything && (isRecorded || this.#seen.has(file))) {
      const finding = absenceOf(settings, "but this store has been used with one, whose settings would be lost");
      throw new RiendaError("invalid_project", `${file}: ${finding.message}`, finding.remedy);
    }
    if (setsAnything && !isRecorded) {
      const text = JSON.stringify({ format: FORMAT });
      await untilAnswered(this.#store, () => documents.write([{ kind: "settings-file", id: file, text }]));
    }
  }
}
