import type { KeyObject } from "node:crypto";
import { actEntry, type LogEntry, partsOfEntry } from "@rienda/core";
import { signCheckpoint, verifierKeyOf } from "@rienda/core/ledger-log/checkpoint";
import type { Frontier } from "@rienda/core/ledger-log/merkle";
import { type Store, storeTime } from "@rienda/engine";
import type { Appending, LedgerLogPort } from "@rienda/engine/ports";
import { BY_RIENDA, digest, iso } from "@rienda/protocol";
import { type Head, headDocument, readHead, requireSigned } from "./head.ts";
import { damagedLog, frontierAt } from "./tree.ts";

const ENTRIES_AT_ONCE = 2000;
/** Every leaf starts so. Reading only this much is several times quicker than parsing it. */
const LEAF_START = /^\{"id":"([^"]*)","change":"([^"]*)"/;

/**
 * Moves all that waits in the outbox into the tree, and signs the result. Any number of processes may do so at once.
 * It signs only a tree that extends the last one signed, so a change to the stored leaves never gets a signature.
 */
export async function appendWaiting(store: Store, key: KeyObject): Promise<void> {
  const { documents, ledgerLog: port } = store.adapter;
  for (;;) {
    // The head is read first. If it is unchanged at the append, nobody else has taken these entries.
    const head = await readHead(documents);
    const taken = await port.waiting(ENTRIES_AT_ONCE);
    const origin = head?.origin ?? `rienda/${digest(["ledger", await store.installationSecret()]).slice(0, 16)}`;
    const verifierKey = verifierKeyOf(origin, key);
    if (taken.length === 0 && head?.verifierKey === verifierKey) return;

    const entries = taken.map(({ entry }) => entry);
    if (head && head.verifierKey !== verifierKey) entries.unshift(await replacementOf(store, head, verifierKey));
    const frontier = await signedFrontier(port, head);
    const from = frontier.size;
    const added = addTo(frontier, await withoutRepeats(port, entries));
    const note = signCheckpoint({ origin, size: frontier.size, root: frontier.root.toString("base64") }, key);
    const isStored = await port.append({
      was: head?.stored,
      head: headDocument(note, verifierKey),
      from,
      taken,
      ...added,
    });
    if (isStored && taken.length < ENTRIES_AT_ONCE) return;
    if (isStored || !(await port.rows([from]))[0]) continue;
    if ((await documents.get("ledger-head", "")) === head?.stored)
      throw damagedLog("it has leaves beyond its checkpoint");
  }
}

async function replacementOf({ adapter }: Store, head: Head, to: string): Promise<LogEntry> {
  const details = { from: head.verifierKey, to };
  return actEntry(
    { type: "signing_key.replaced", by: BY_RIENDA, subject: head.origin, details },
    iso(await storeTime(adapter)),
  );
}

async function signedFrontier(port: LedgerLogPort, head: Head | undefined): Promise<Frontier> {
  const frontier = await frontierAt(port, head?.size ?? 0);
  if (!head) return frontier;
  requireSigned(head);
  if (frontier.root.toString("base64") !== head.root) throw damagedLog("its leaves do not match its checkpoint");
  return frontier;
}

type Parsed = ReturnType<typeof partsOfEntry> & { id: string; isOnce: boolean };

/** An act can be written twice, as after a lost reply, and each service that starts on an old store has it join the log. */
async function withoutRepeats(port: LedgerLogPort, entries: LogEntry[]): Promise<Parsed[]> {
  const parsed = entries.map((entry): Parsed => {
    const { leaf, act } = partsOfEntry(entry);
    const [, id = "", change] = LEAF_START.exec(leaf) ?? [];
    return { leaf, act, id, isOnce: act !== undefined || change === "joined" };
  });
  const ids = parsed.filter(({ isOnce }) => isOnce).map(({ id }) => id);
  if (ids.length === 0) return parsed;
  const indexes = await port.newest(ids);
  const known = new Set(ids.filter((_, at) => indexes[at] !== undefined));
  return parsed.filter(({ id, isOnce }) => !(isOnce && known.has(id)) && known.add(id));
}

function addTo(frontier: Frontier, entries: Parsed[]): Pick<Appending, "rows" | "acts"> {
  const added: Pick<Appending, "rows" | "acts"> = { rows: [], acts: [] };
  for (const { id, leaf, act } of entries) {
    if (act !== undefined) added.acts.push({ index: frontier.size, id, text: act });
    added.rows.push({ id, leaf, nodes: Buffer.concat(frontier.add(leaf)).toString("base64") });
  }
  return added;
}
