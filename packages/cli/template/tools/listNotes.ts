import { existsSync, readFileSync } from "node:fs";
import { defineTool } from "rienda";
import { z } from "zod";

export default defineTool({
  description: "Lists the notes.",
  inputSchema: z.object({}),
  effect: "read",
  execute: () => (existsSync("notes.txt") ? readFileSync("notes.txt", "utf8").split("\n").filter(Boolean) : []),
});
