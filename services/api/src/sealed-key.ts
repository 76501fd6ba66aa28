import { createCipheriv, randomBytes, scrypt } from "node:crypto";
import { promisify } from "node:util";
import { memoised } from "@rienda/core";
import type { Api } from "./context.ts";

// Without RIENDA_SIGNING_KEY, the replicas of the API share a key through the store. It is encrypted there under the admin
// key, so that a backup cannot sign. Nothing authenticates it: under another admin key it is simply another signing key,
// so an admin key that has leaked can always be replaced.

interface SealedKey {
  salt: string;
  seed: string;
}

const openedBy = memoised((_api: Api) => new Map<string, Promise<string>>());

/** Both encrypts and decrypts. scrypt makes it slow to guess the admin key from a backup. */
async function crypted({ settings }: Api, { salt, seed }: SealedKey): Promise<string> {
  const key = await promisify<string, string, number, Buffer>(scrypt)(settings.RIENDA_ADMIN_KEY, salt, 32);
  return createCipheriv("aes-256-ctr", key, Buffer.alloc(16)).update(seed, "base64").toString("base64");
}

/** The stored key's 32 bytes in base64. Whichever replica asks first makes it. */
export async function storedSigningKey(api: Api): Promise<string> {
  const text = await api.store.adapter.documents.get("signing-key", "sealed");
  if (text === undefined) return await storeKey(api).then(() => storedSigningKey(api));
  const opened = openedBy(api).get(text) ?? crypted(api, JSON.parse(text) as SealedKey);
  openedBy(api).set(text, opened);
  return await opened;
}

/** Formats 1 and 2 stored the key in the clear. That key is kept, because auditors have its public half. */
async function storeKey(api: Api): Promise<void> {
  const { documents } = api.store.adapter;
  const [salt, clear] = [randomBytes(16).toString("base64"), await documents.get("secret", "signing")];
  const seed = clear ? await crypted(api, { salt, seed: clear }) : randomBytes(32).toString("base64");
  await documents.write([
    { kind: "signing-key", id: "sealed", text: JSON.stringify({ salt, seed } satisfies SealedKey), onlyIfNew: true },
    { kind: "secret", id: "signing", text: null },
  ]);
}
