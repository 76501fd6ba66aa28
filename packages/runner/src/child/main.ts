// The runner process: it loads one tool, and serves its worker's requests for it.
import { Socket } from "node:net";
import { readLines } from "../lines.ts";
import { CHANNEL_FD, type Greeting, type Instruction, MAX_MESSAGE_LENGTH, type Reply } from "../protocol.ts";
import { explainLoadFailure, type LoadedTool, loadTool } from "./load.ts";
import { describeError, perform } from "./operations.ts";

/** The worker aborts a call at its deadline. If the worker is frozen, the runner does so this much later. */
const OWN_ABORT_DELAY_MS = 250;

const path = process.argv[2] ?? "";
const channel = new Socket({ fd: CHANNEL_FD });
channel.on("error", () => process.exit(1)).on("close", () => process.exit(0));
// One call's forgotten promise is no reason to lose the others.
process.on("unhandledRejection", (error) => console.error(`Unhandled rejection: ${describeError(error)}`));

function send(message: Greeting | (Reply & { id: number })): void {
  channel.write(`${JSON.stringify(message)}\n`);
}

function serve(tool: LoadedTool): void {
  const running = new Map<number, AbortController>();
  readLines(channel, MAX_MESSAGE_LENGTH, async (line) => {
    const instruction = JSON.parse(line) as Instruction;
    if ("abort" in instruction) return running.get(instruction.abort)?.abort();
    const { id, deadline } = instruction;
    const controller = new AbortController();
    const timer = setTimeout(() => controller.abort(), Math.max(0, deadline - Date.now()) + OWN_ABORT_DELAY_MS);
    running.set(id, controller);
    send({ id, ...(await perform(tool, instruction, controller.signal)) });
    running.delete(id);
    clearTimeout(timer);
  });
  send({ loaded: tool.description });
}

// Keeps the process alive while the tool's module waits on nothing, so that it is the worker that gives up.
const keepAlive = setInterval(() => {}, 60_000);
try {
  serve(await loadTool(path));
  clearInterval(keepAlive);
} catch (error) {
  send({ failed: explainLoadFailure(error, path) });
}
