import { defineTool } from "rienda";
import { z } from "zod";

export default defineTool({
  description: "Adds two numbers.",
  inputSchema: z.object({ left: z.number(), right: z.number() }),
  effect: "read",
  execute: ({ left, right }) => left + right,
});
