import { createCipheriv, createDecipheriv, randomBytes, scryptSync } from "node:crypto";
import type { Json, Sealed } from "@rienda/protocol";

// Facts and results are stored masked, but the tool that gave them needs them whole again, perhaps days later and in
// another worker. So a value that masking changed is also stored encrypted, under a key that is made from the very
// secrets that it holds. Only someone who already has those secrets can read it. The installation's own secret goes into
// the key too, so that a reader of the journal cannot test guesses at a weak password.
// Replacing `[masked NAME]` with the variable would be unsafe, because a model can get that text into a tool's facts.

const CIPHER = "aes-256-gcm";
const NONCE_BYTES = 12;
const TAG_BYTES = 16;

export interface SealKeys {
  installationSecret: string;
  /** The tool's variables, by name. */
  values: Record<string, string>;
}

const derivedKeys = new Map<string, Buffer>();

/** A backup has the installation's secret, so scrypt makes each guess slow for its reader, as for any stored password. */
function keyOf(variables: string[], { installationSecret, values }: SealKeys): Buffer {
  const material = JSON.stringify(["seal", ...variables.map((name) => values[name])]);
  const key = derivedKeys.get(installationSecret + material) ?? scryptSync(material, installationSecret, 32);
  derivedKeys.set(installationSecret + material, key);
  return key;
}

export function seal(value: Json, variables: string[], keys: SealKeys): Sealed {
  const nonce = randomBytes(NONCE_BYTES);
  const cipher = createCipheriv(CIPHER, keyOf(variables, keys), nonce);
  const text = Buffer.concat([cipher.update(JSON.stringify(value)), cipher.final()]);
  return { variables, data: Buffer.concat([nonce, cipher.getAuthTag(), text]).toString("base64") };
}

/** Gives `undefined` if one of the variables no longer has the value that it had. */
export function unseal({ variables, data }: Sealed, keys: SealKeys): Json | undefined {
  const bytes = Buffer.from(data, "base64");
  try {
    const decipher = createDecipheriv(CIPHER, keyOf(variables, keys), bytes.subarray(0, NONCE_BYTES));
    decipher.setAuthTag(bytes.subarray(NONCE_BYTES, NONCE_BYTES + TAG_BYTES));
    const text = Buffer.concat([decipher.update(bytes.subarray(NONCE_BYTES + TAG_BYTES)), decipher.final()]);
    return JSON.parse(text.toString()) as Json;
  } catch {
    return undefined;
  }
}
