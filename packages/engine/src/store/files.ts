import type { TaskState } from "@rienda/core";
import { FORMAT, randomHex } from "@rienda/core";
import type { Attachment } from "@rienda/protocol";
import { RiendaError } from "@rienda/protocol";
import type { Adapter } from "../ports/adapter.ts";
import type { FilePort, FileReference } from "../ports/files.ts";
import type { Content } from "./file-content.ts";
import { examine, PART_BYTES, partsIn } from "./file-content.ts";
import { decode } from "./format.ts";
import type { Records } from "./records.ts";
import { storeTime } from "./store-time.ts";

/** An upload that no task takes is kept this long. */
const UNUSED_MS = 24 * 3_600_000;
/** How long a reference waits for its review after a crash: far longer than any commit or deletion takes. */
const UNSURE_MS = 10 * 60_000;
const UPLOAD = "upload";
const REVIEWED_AT_ONCE = 100;

/** An id begins with its content's hash, so it leads to its blob without an index. */
const FILE_ID = /^file_([0-9a-f]{40})[0-9a-f]{20}$/;

export interface StoredFile {
  file: Attachment;
  /** Who uploaded it. */
  owner: string;
}

export function blobOf(fileId: string): string {
  return FILE_ID.exec(fileId)?.[1] ?? "";
}

function referenceOf({ id }: { id: string }, referrer: string): FileReference {
  return { blob: blobOf(id), fileId: id, referrer };
}

/**
 * Attachments. A task and its files cannot change in one step, so a reference is marked for review before its task is
 * written or deleted. If a crash comes between the two, the review looks at the task, and keeps or releases the reference.
 */
export class Files {
  readonly #port: FilePort;
  readonly #records: Records;
  readonly #adapter: Adapter;

  constructor({ adapter }: { adapter: Adapter }, records: Records) {
    this.#port = adapter.files;
    this.#records = records;
    this.#adapter = adapter;
  }

  async upload(name: string, content: Content, owner: string): Promise<StoredFile> {
    const found = await examine(content);
    const stored = { file: { id: `file_${found.sha256.slice(0, 40)}${randomHex(10)}`, name, ...found }, owner };
    const reference = referenceOf(stored.file, UPLOAD);
    if (await this.#addReference(reference, stored, UNUSED_MS)) return stored;
    // Part 0 is written last, so a blob that has part 0 is complete.
    for (let part = partsIn(content) - 1; part >= 0; part--)
      await this.#port.write(reference.blob, part, await content.read(part * PART_BYTES, PART_BYTES));
    return stored;
  }

  /** A file, and up to `count` of the tasks that have it. */
  async find(id: string, count: number): Promise<(StoredFile & { taskIds: string[] }) | undefined> {
    const referrers = FILE_ID.test(id) ? await this.#port.referrers(id, count) : new Map<string, string>();
    const [text] = referrers.values();
    if (text === undefined) return undefined;
    const { file, owner } = decode<StoredFile>(text, id);
    return { file, owner, taskIds: [...referrers.keys()].filter((referrer) => referrer !== UPLOAD) };
  }

  async *parts(file: Pick<Attachment, "id" | "size">): AsyncGenerator<Buffer> {
    for (let part = 0; part < partsIn(file); part++) {
      const bytes = await this.#port.read(referenceOf(file, "").blob, part);
      if (!bytes) throw gone(file);
      yield bytes;
    }
  }

  /** A file's content, or `undefined` if the file is no longer stored. */
  async bytes(file: Pick<Attachment, "id" | "size">): Promise<Buffer | undefined> {
    try {
      return Buffer.concat(await Array.fromAsync(this.parts(file)));
    } catch (error) {
      if (error instanceof RiendaError) return undefined;
      throw error;
    }
  }

  /** Runs `commit`, and keeps these files for the task if the commit added them to it. */
  async attach<Result>(taskId: string, files: StoredFile[], commit: () => Promise<Result>): Promise<Result> {
    for (const stored of files)
      if (!(await this.#addReference(referenceOf(stored.file, taskId), stored, UNSURE_MS))) throw gone(stored.file);
    const result = await commit();
    await this.#reviewNow(files.map(({ file }) => referenceOf(file, taskId)));
    return result;
  }

  /** Runs `remove`, and releases the task's files if that deleted the task. */
  async detach(state: TaskState | undefined, remove: () => Promise<boolean>): Promise<boolean> {
    const references = state?.attachments?.map((file) => referenceOf(file, state.id)) ?? [];
    for (const reference of references)
      await this.#port.reschedule(reference, (await storeTime(this.#adapter)) + UNSURE_MS);
    const isRemoved = await remove();
    for (const reference of references) await this.#review(reference);
    return isRemoved;
  }

  /** Expires unused uploads, and reviews the references that a crash left unconfirmed. */
  async reviewDue(): Promise<void> {
    for (let count = REVIEWED_AT_ONCE; count === REVIEWED_AT_ONCE; ) {
      const references = await this.#port.due(await storeTime(this.#adapter), REVIEWED_AT_ONCE);
      for (const reference of references) await this.#review(reference);
      count = references.length;
    }
  }

  /** The commit is durable, so a failure here is left to the timed review. */
  async #reviewNow(references: FileReference[]): Promise<void> {
    for (const reference of references) await this.#review(reference).catch(() => {});
  }

  async #review(reference: FileReference): Promise<void> {
    const task = reference.referrer === UPLOAD ? undefined : await this.#records.get("tasks", reference.referrer);
    if (!task?.attachments?.some(({ id }) => id === reference.fileId)) return this.#port.release(reference);
    // The upload's reference is dropped, so that erasing the file's last task also erases the file.
    await this.#port.release({ ...reference, referrer: UPLOAD });
    await this.#port.reschedule(reference, null);
  }

  async #addReference(reference: FileReference, { file, owner }: StoredFile, forMs: number): Promise<boolean> {
    return this.#port.addReference(
      reference,
      JSON.stringify({ format: FORMAT, file, owner }),
      (await storeTime(this.#adapter)) + forMs,
    );
  }
}

function gone({ id }: { id: string }): RiendaError {
  return new RiendaError("unknown_file", `The file ${id} is no longer stored.`, "Upload it again.");
}
