import { createHmac, type KeyObject } from "node:crypto";
import { verifierKeyOf } from "@rienda/core/ledger-log/checkpoint";
import type { Duty } from "@rienda/engine";
import { RiendaError } from "@rienda/protocol";
import { readPrivateKey } from "@rienda/protocol/receipt";
import type { Api } from "./context.ts";
import { storedSigningKey } from "./sealed-key.ts";

/** Signs receipts and the checkpoints of the ledger's log. */
export async function signingKey(api: Api): Promise<KeyObject> {
  const key = readPrivateKey(api.settings.RIENDA_SIGNING_KEY ?? (await storedSigningKey(api)));
  if (!key) throw new Error("The stored signing key is not an Ed25519 key.");
  return key;
}

/** The key that all workers share. It gives nothing of the signing key away. */
export async function workerKeyOf(api: Api): Promise<Buffer> {
  const secret = (await signingKey(api)).export({ type: "pkcs8", format: "der" });
  return createHmac("sha256", secret).update("workers").digest();
}

/** Auditors have one public key. So an API that merely lacks RIENDA_SIGNING_KEY must not go back to the stored key. */
export async function adoptSigningKey(api: Api): Promise<void> {
  const { settings, store, log } = api;
  const { documents } = store.adapter;
  if (settings.RIENDA_SIGNING_KEY !== undefined) {
    return await documents.write([
      { kind: "signing-key", id: "supplied", text: "1" },
      { kind: "secret", id: "signing", text: null },
    ]);
  }
  if (await documents.get("signing-key", "supplied")) {
    throw new RiendaError(
      "invalid_settings",
      "RIENDA_SIGNING_KEY is not set, but this store's API has had such a key.",
      "Set it as on the other replicas of the API. If that key is lost, make a new one with `openssl rand -base64 32`.",
    );
  }
  const [key, head] = [await signingKey(api), await store.ledgerLog.checkpoint().catch(unlessDamaged)];
  if (!head || head.verifierKey === verifierKeyOf(head.origin, key)) return;
  const remedy = "Give auditors the new public keys. To keep one key from now on, set RIENDA_SIGNING_KEY.";
  log.warn({ remedy }, "The signing key has changed with RIENDA_ADMIN_KEY.");
}

/** A damaged log takes no more entries, but what it has must stay readable, or nobody could find the damage. */
export function unlessDamaged(error: unknown): undefined {
  if (!(error instanceof RiendaError && error.code === "log_damaged")) throw error;
}

/** A failover between two reads can make a sound log look damaged. Real damage is still there at a second look. */
export function lookingTwice<Found>(look: () => Promise<Found>): Promise<Found> {
  return look().catch((error: unknown) => {
    unlessDamaged(error);
    return look();
  });
}

/** Puts all that has been written so far into a checkpoint. */
export async function catchUpLog(api: Api): Promise<void> {
  const key = await signingKey(api);
  await lookingTwice(() => api.store.ledgerLog.catchUp(key));
}

/** The API runs this duty, because no other service has the signing key. */
export function ledgerLogDuty(api: Api): Duty {
  const { adapter } = api.store;
  const unlessAway = (error: unknown): void => {
    if (!adapter.isUnavailable(error)) throw error;
  };
  return { name: "ledger's log", everyMs: 1500, runOnce: () => catchUpLog(api).catch(unlessAway) };
}
