import { printable } from "@rienda/protocol";
import { paint, print } from "./text.ts";

/** An error with a remedy was expected, and is told plainly. Any other is a bug, and keeps its stack. */
export function printError(error: unknown): void {
  const {
    message = String(error),
    remedy,
    stack,
    syscall,
  } = Object(error) as NodeJS.ErrnoException & { remedy?: string };
  const text = remedy === undefined && !syscall ? (stack ?? message) : [message, remedy].filter(Boolean).join("\n");
  print(`${paint("red", "error:")} ${printable(text)}`, process.stderr);
}
