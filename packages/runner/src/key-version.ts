import type { KeyVersion } from "@rienda/engine/ports";
import { digest } from "@rienda/protocol";
import { holdsSecret } from "@rienda/protocol/secret-names";
import { type Command, pick } from "./launch.ts";

/** What a tool's own code is given besides its arguments. A change in any of it may change the form of its keys. */
export interface Setup {
  /** From `hashOfDependencies`. */
  dependencies: string;
  variables: Record<string, string>;
  command: Command;
}

/** These decide how a date or a number is written. */
const LOCALE_VARIABLES = ["TZ", "LANG", "LC_ALL"];

/** An imported tool has no setup, because only its `key` in rienda.yaml makes its keys. */
export function keyVersionOf(keyCode: string, setup: Setup | undefined): KeyVersion {
  if (!setup) return { digest: keyCode, coversSecrets: false };
  const { dependencies, variables, command } = setup;
  const locale = [pick(command.env, LOCALE_VARIABLES), Intl.DateTimeFormat().resolvedOptions().timeZone];
  return {
    digest: digest([keyCode, dependencies, variables, locale]),
    coversSecrets: Object.entries(variables).some(([name, value]) => holdsSecret(name, value, true)),
  };
}
