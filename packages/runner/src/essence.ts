import { digest } from "@rienda/protocol/json";
import type { Description } from "./protocol.ts";
import { withoutDefaults } from "./schema-defaults.ts";

/** What must stay the same for a runner to serve the tools that were published. A default may follow the calendar. */
export function essenceOf(descriptions: Description[]): string {
  const byName = descriptions.map(({ name, codeHash, runtime = null, hooks, settings, inputSchema }) => [
    name,
    [codeHash, runtime, hooks, settings, withoutDefaults(inputSchema)],
  ]);
  return digest(Object.fromEntries(byName));
}
