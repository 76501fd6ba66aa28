import type { KeyVersion } from "@rienda/engine/ports";
import { digest, isImported } from "@rienda/protocol";
import { holdsSecret } from "@rienda/protocol/secret-names";
import { type Command, pick } from "./launch.ts";
import type { Listed } from "./listing.ts";

/** What a tool is given besides its arguments. A change in any of it may change the form of its keys. */
export interface Setup {
  /** From `hashOfDependencies`. */
  dependencies: string;
  variables: Record<string, string>;
  command: Command;
}

/** These decide how a date or a number is written. */
const LOCALE_VARIABLES = ["TZ", "LANG", "LC_ALL"];

function isSecret([name, value]: [string, string]): boolean {
  return holdsSecret(name, value, true);
}

export function keyVersionOf(
  { keyCode, listing }: Listed,
  { dependencies, variables, command }: Setup,
): KeyVersion | undefined {
  if (keyCode === undefined) return undefined;
  // An imported tool's key is an expression in rienda.yaml, which sees its arguments and defaults, but no secret.
  const covered = Object.entries(variables).filter((variable) => !(isImported(listing.kind) && isSecret(variable)));
  return {
    digest: digest([keyCode, dependencies, Object.fromEntries(covered), pick(command.env, LOCALE_VARIABLES)]),
    coversSecrets: covered.some(isSecret),
  };
}
