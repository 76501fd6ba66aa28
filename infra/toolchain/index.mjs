export { cacheDir } from "./cache.mjs";
export { tieToThisProcess } from "./child.mjs";
export { ensureProgram, ensureRedis } from "./ensure.mjs";
export { withLock } from "./lock.mjs";
export { SetupError, say } from "./report.mjs";
