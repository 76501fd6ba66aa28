import { createInterface } from "node:readline/promises";
import { setTimeout as delay } from "node:timers/promises";
import type { DecisionRequest } from "@rienda/core/api";
import type { Output } from "./text.ts";

const ANSWERS = new Map<string, DecisionRequest["decision"] | "later">([
  ["a", "approve"],
  ["approve", "approve"],
  ["r", "reject"],
  ["reject", "reject"],
  ["l", "later"],
  ["later", "later"],
]);

export function canAsk(output: Output): boolean {
  return Boolean(process.stdin.isTTY && output.isTTY);
}

/** There is no default answer. `undefined` if the person puts it off, closes the input, or `settled` fires. */
export async function askForDecision(output: Output, settled: AbortSignal): Promise<DecisionRequest | undefined> {
  await discardTypeAhead();
  const terminal = createInterface({ input: process.stdin, output });
  const closed = new AbortController();
  terminal.on("close", () => closed.abort());
  // Readline takes Ctrl-C for itself; the rest of the process must still get it.
  terminal.on("SIGINT", () => {
    terminal.close();
    process.kill(process.pid, "SIGINT");
  });
  const ask = async (question: string): Promise<string> =>
    (await terminal.question(question, { signal: AbortSignal.any([settled, closed.signal]) })).trim();
  try {
    for (;;) {
      const decision = ANSWERS.get((await ask("[a]pprove, [r]eject, or decide [l]ater? ")).toLowerCase());
      if (decision === "later") return undefined;
      if (decision) return { decision, note: (await ask("Note (optional): ")) || null };
    }
  } catch (error) {
    if (settled.aborted || closed.signal.aborted || (error as Error).name === "AbortError") return undefined;
    throw error;
  } finally {
    terminal.close();
  }
}

/** Keys pressed before the panel appeared were not an answer to it. */
async function discardTypeAhead(): Promise<void> {
  const { stdin } = process;
  const discard = (keys: Buffer): void => {
    if (keys.includes(0x03)) process.kill(process.pid, "SIGINT");
  };
  stdin.setRawMode(true).on("data", discard).resume();
  await delay(20);
  stdin.off("data", discard).pause().setRawMode(false);
}
