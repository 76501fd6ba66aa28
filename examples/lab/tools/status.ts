import { defineTool } from "rienda";
import { z } from "zod";

export default defineTool({
  description: "Says whether the service is healthy.",
  inputSchema: z.object({}),
  effect: "read",
  // Submit the task with the metadata {"outage": true} to see it fail.
  execute: (_args, { metadata }) => ({ service: "demo", healthy: metadata.outage !== true }),
});
