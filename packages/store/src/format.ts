import { FORMAT, RiendaError } from "@rienda/core";
import type { Redis } from "ioredis";
import { keys } from "./keys.ts";

function refuseNewer(format: number, what: string): void {
  if (format <= FORMAT) return;
  throw new RiendaError(
    "newer_format",
    `${what} is stored in format ${format}, and this release of Rienda reads up to format ${FORMAT}. It was left untouched.`,
    "Upgrade Rienda to the release that wrote it.",
  );
}

/** Reads a stored record that carries a format version. */
export function decode<Stored extends { format: number }>(text: string, what: string): Stored {
  const record = JSON.parse(text) as Stored;
  refuseNewer(record.format, what);
  return record;
}

/** Marks an empty Redis with this release's format, and refuses one that a newer release has marked. */
export async function checkFormat(redis: Redis): Promise<void> {
  const stored = await redis.get(keys.format);
  if (stored === null) await redis.set(keys.format, FORMAT, "NX");
  else refuseNewer(Number(stored), "The data in this Redis");
}
