import { constants } from "node:os";
import { SetupError, SetupInterrupted, say } from "./report.mjs";

/** @import { Exit } from "./child.mjs" */

/**
 * Ends this process the way that the launched command ended, or with the reason why it could not start.
 * @param {() => Promise<Exit>} start
 */
export async function launch(start) {
  const { code, signal } = await start().catch(explain);
  process.exitCode = signal ? 128 + constants.signals[signal] : (code ?? 1);
  // A shell stops its script or loop only when the command died of the signal. The number covers ignored signals.
  if (signal) process.kill(process.pid, signal);
}

/**
 * @param {unknown} error
 * @returns {Exit}
 */
function explain(error) {
  if (!(error instanceof SetupError)) throw error;
  say(`${error.message} ${error.remedy}`);
  return { code: 1, signal: error instanceof SetupInterrupted ? error.signal : null };
}
