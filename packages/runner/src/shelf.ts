import { chmodSync, mkdtempSync, readdirSync, rmSync } from "node:fs";
import { link, mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { extname, join } from "node:path";
import { randomHex } from "@rienda/core";
import type { LaidFile, LayFiles } from "@rienda/engine/ports/tools";

const PREFIX = "rienda-files-";
/** It can be entered and not listed, so a sandboxed tool finds only the files whose paths it is given. */
const UNLISTABLE = 0o300;

let shelf: string | undefined;

/** This process's folder for the attachments of the calls that are running. */
export function shelfFolder(): string {
  if (shelf) return shelf;
  // A worker that was killed left its own behind. In a container, that one had the same id as this.
  for (const name of readdirSync(tmpdir())) {
    const pid = name.startsWith(PREFIX) ? Number.parseInt(name.slice(PREFIX.length), 10) : undefined;
    if (pid && (pid === process.pid || !isRunning(pid))) clear(join(tmpdir(), name));
  }
  const folder = mkdtempSync(join(tmpdir(), `${PREFIX}${process.pid}-`));
  chmodSync(folder, UNLISTABLE);
  process.once("exit", () => clear(folder));
  shelf = folder;
  return folder;
}

function isRunning(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === "EPERM";
  }
}

function clear(folder: string): void {
  try {
    chmodSync(folder, 0o700);
    rmSync(folder, { recursive: true });
  } catch {
    // It is another user's, or another worker has just cleared it.
  }
}

/** The one copy of each file that a running call has, by the file's id. */
const copies = new Map<string, { path: string; written: Promise<void>; calls: number }>();

/** The copy is written for the first call that needs it, and deleted when the last one has ended. */
async function copyOf(id: string, parts: () => AsyncIterable<Buffer>, cleanup: AsyncDisposableStack): Promise<string> {
  const path = join(shelfFolder(), randomHex(16));
  const copy = copies.get(id) ?? { path, written: writeFile(path, parts(), { mode: 0o400 }), calls: 0 };
  copies.set(id, copy);
  copy.calls++;
  cleanup.defer(async () => {
    if (--copy.calls > 0) return;
    copies.delete(id);
    await rm(copy.path, { force: true });
  });
  await copy.written;
  return copy.path;
}

/**
 * Each call gets hard links of its own, so a tool that moves or deletes one takes nothing from another call.
 * A path has nothing of a file's name but a plain extension, which many libraries go by.
 */
export const layFiles: LayFiles = async (files, partsOf) => {
  await using cleanup = new AsyncDisposableStack();
  const folder = cleanup.adopt(await mkdtemp(join(shelfFolder(), randomHex(16))), (path) =>
    rm(path, { recursive: true, force: true }),
  );
  const laid: LaidFile[] = [];
  for (const [index, file] of files.entries()) {
    const path = join(folder, `${index + 1}${/^\.\w{1,10}$/.exec(extname(file.name))?.[0] ?? ""}`);
    await link(await copyOf(file.id, () => partsOf(file), cleanup), path);
    laid.push({ ...file, path });
  }
  return Object.assign(cleanup.move(), { files: laid });
};
