import { program } from "./program.ts";

// A reader that leaves early, as `head` does, is no error.
process.stdout.on("error", (error: NodeJS.ErrnoException) => process.exit(error.code === "EPIPE" ? 0 : 1));

try {
  await program.parseAsync();
} catch (error) {
  const { printError } = await import("./terminal/errors.ts");
  printError(error);
  process.exit(1);
}
