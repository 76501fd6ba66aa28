import type { FilePort, FileReference } from "@rienda/engine/ports/files";
import type { Data } from "./data.ts";
import { entryOf } from "./data.ts";

function nameOf({ fileId, referrer }: FileReference): string {
  return `${fileId} ${referrer}`;
}

export function filePort(data: Data): FilePort {
  const isReferenced = (blob: string): boolean =>
    data.references.values().some(({ reference }) => reference.blob === blob);
  return {
    async addReference(reference, text, reviewAt) {
      data.references.set(nameOf(reference), { reference, text, reviewAt });
      return data.blobs.get(reference.blob)?.has(0) ?? false;
    },
    async reschedule(reference, reviewAt) {
      const stored = data.references.get(nameOf(reference));
      if (stored) stored.reviewAt = reviewAt;
    },
    async release(reference) {
      data.references.delete(nameOf(reference));
      if (!isReferenced(reference.blob)) data.blobs.delete(reference.blob);
    },
    async referrers(fileId, count) {
      const ofFile = data.references.values().filter(({ reference }) => reference.fileId === fileId);
      return new Map(ofFile.take(count).map(({ reference, text }) => [reference.referrer, text]));
    },
    async due(now, count) {
      const due = data.references.values().filter(({ reviewAt }) => reviewAt !== null && reviewAt <= now);
      return [...due.take(count).map(({ reference }) => reference)];
    },
    async write(blob, part, bytes) {
      if (isReferenced(blob))
        entryOf(data.blobs, blob, new Map<number, Uint8Array>()).set(part, Uint8Array.from(bytes));
    },
    async read(blob, part) {
      const bytes = data.blobs.get(blob)?.get(part);
      return bytes && Buffer.from(bytes);
    },
  };
}
