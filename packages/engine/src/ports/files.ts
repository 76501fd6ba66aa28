/** Keeps a file and its blob stored. The `referrer` is its upload or a task. Identical files share a blob. */
export interface FileReference {
  blob: string;
  fileId: string;
  referrer: string;
}

/** Blobs in numbered parts, each kept for exactly as long as it has a reference. */
export interface FilePort {
  /** Adds or replaces a reference, and stores `text` with it. Says whether the blob already has its part 0. */
  addReference(reference: FileReference, text: string, reviewAt: number): Promise<boolean>;
  /** Changes when a reference is next `due`, if it still exists. `null` is never. */
  reschedule(reference: FileReference, reviewAt: number | null): Promise<void>;
  /** A blob is deleted in the same step as its last reference. */
  release(reference: FileReference): Promise<void>;
  /** Up to `count` of a file's referrers, each with its text. */
  referrers(fileId: string, count: number): Promise<Map<string, string>>;
  due(now: number, count: number): Promise<FileReference[]>;
  /** Writes nothing unless the blob has a reference. */
  write(blob: string, part: number, bytes: Buffer): Promise<void>;
  read(blob: string, part: number): Promise<Buffer | undefined>;
}
