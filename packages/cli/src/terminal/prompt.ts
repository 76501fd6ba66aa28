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

type Ask = (question: string) => Promise<string>;

/** There is no default answer. */
export function askForDecision(output: Output, settled: AbortSignal): Promise<DecisionRequest | undefined> {
  return converse(output, settled, async (ask) => {
    for (;;) {
      const decision = ANSWERS.get((await ask("[a]pprove, [r]eject, or decide [l]ater? ")).toLowerCase());
      if (decision === "later") return undefined;
      if (decision) return { decision, note: (await ask("Note (optional): ")) || null };
    }
  });
}

export function askForAnswer(output: Output, settled: AbortSignal): Promise<{ answer: string } | undefined> {
  return converse(output, settled, async (ask) => {
    const answer = await ask("Your answer (empty to answer later): ");
    return answer ? { answer } : undefined;
  });
}

/** `undefined` if there is no terminal, the person puts it off or closes the input, or `settled` fires. */
async function converse<Answer>(
  output: Output,
  settled: AbortSignal,
  talk: (ask: Ask) => Promise<Answer | undefined>,
): Promise<Answer | undefined> {
  if (!process.stdin.isTTY || !output.isTTY) return undefined;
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
    return await talk(ask);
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
