import { appendFileSync } from "node:fs";
import { defineTool } from "rienda";
import { z } from "zod";

// With no `approval` of its own, an irreversible tool waits for a person every time.
export default defineTool({
  description: "Adds a note to the list.",
  inputSchema: z.object({ text: z.string().min(1).max(200) }),
  effect: "irreversible",
  execute({ text }, { approvedBy }) {
    appendFileSync("notes.txt", `${text.replaceAll("\n", " ")}\n`);
    return { added: text, approvedBy };
  },
});
