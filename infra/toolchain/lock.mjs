import { mkdirSync, readlinkSync, rmSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { cacheDir } from "./cache.mjs";
import { SetupError, say } from "./report.mjs";

/** @type {Set<string>} */
const heldHere = new Set();

/**
 * Runs `work` while no other user of this cache runs work of the same name. A dead holder's lock is taken over.
 * @template T
 * @param {string} name
 * @param {() => Promise<T>} work
 * @returns {Promise<T>}
 */
export async function withLock(name, work) {
  const lock = join(cacheDir(), "locks", name);
  let announced = false;
  while (!take(lock)) {
    const holder = holderOf(lock);
    if (holder === undefined) continue;
    if (isAlive(holder, lock)) {
      if (!announced) say(`Waiting for process ${holder}, which holds ${lock}.`);
      announced = true;
      await setTimeout(100);
    } else {
      // Two waiters can find the same dead holder. The slower must not remove the lock that the faster then takes.
      await withLock(`${name}.stale`, async () => {
        if (holderOf(lock) === holder && !isAlive(holder, lock)) rmSync(lock);
      });
    }
  }
  try {
    return await work();
  } finally {
    heldHere.delete(lock);
    rmSync(lock, { force: true });
  }
}

/**
 * The lock is a symbolic link to a pid, so that it never exists without its holder's name.
 * @param {string} lock
 */
function take(lock) {
  try {
    mkdirSync(dirname(lock), { recursive: true });
    symlinkSync(String(process.pid), lock);
    heldHere.add(lock);
    return true;
  } catch (error) {
    const { code, syscall } = /** @type {NodeJS.ErrnoException} */ (error);
    if (code === "EEXIST" && syscall === "symlink") return false;
    throw new SetupError(`Cannot write to ${cacheDir()} (${code}).`, "Set RIENDA_CACHE_DIR to a folder you own.");
  }
}

/** @param {string} lock */
function holderOf(lock) {
  try {
    return Number(readlinkSync(lock));
  } catch (error) {
    if (/** @type {NodeJS.ErrnoException} */ (error).code === "ENOENT") return undefined;
    throw error;
  }
}

/**
 * @param {number} pid
 * @param {string} lock
 */
function isAlive(pid, lock) {
  // A restarted container hands out the same pids again.
  if (pid === process.pid) return heldHere.has(lock);
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return /** @type {NodeJS.ErrnoException} */ (error).code === "EPERM";
  }
}
