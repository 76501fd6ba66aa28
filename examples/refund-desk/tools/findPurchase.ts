import { defineTool } from "rienda";
import { z } from "zod";
import { purchasesOf } from "./_shop.ts";

export default defineTool({
  description: "Finds the purchases of a customer.",
  inputSchema: z.object({ email: z.string().describe("The customer's email address") }),
  effect: "read",
  execute: ({ email }) => ({ purchases: purchasesOf(email.trim()) }),
});
