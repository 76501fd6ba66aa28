import { isDeepStrictEqual } from "node:util";
import { assignmentsIn, type Environment } from "@rienda/project";
import { holdsSecret } from "@rienda/protocol/secret-names";
import { type Mask, maskFor } from "./masking.ts";
import type { Source } from "./source.ts";

const FRESH_MS = 500;

/** The secrets among these variables. `ours` names those that the project sets or uses. */
function secretsAmong(variables: [string, string | undefined][], ours: Set<string>): Record<string, string> {
  const secrets = new Map<string, string>();
  for (const [name, value = ""] of variables) {
    if (!holdsSecret(name, value, ours.has(name))) continue;
    // One name can have several values, as when the environment overrides `.env`.
    let label = name;
    while ((secrets.get(label) ?? value) !== value) label += "'";
    secrets.set(label, value);
  }
  return Object.fromEntries(secrets);
}

/**
 * Every secret that a worker knows of. A tool can read `.env` or its worker's environment without declaring anything, so
 * these are masked for all tools. One instance lasts through reloads, as a tool that has not changed does.
 */
export class WorkerSecrets {
  #values: Record<string, string> = {};
  #find = (): Record<string, string> => ({});
  #foundAt = 0;

  /** `declared` are the names of tools' variables, besides those that their sources show. */
  renew({ project, env }: { project: string; env: Environment }, sources: Source[], declared: string[] = []): this {
    const inConfig = sources.flatMap(({ secrets }) => Object.entries(secrets));
    const names = new Set([...sources.flatMap(({ expected }) => expected.env), ...declared]);
    const exported = Object.entries(env);
    this.#find = () => {
      const written = [...assignmentsIn(project), ...inConfig];
      return secretsAmong([...exported, ...written], names.union(new Set(written.map(([name]) => name))));
    };
    this.#foundAt = Number.NEGATIVE_INFINITY;
    return this;
  }

  /** A tool can read a new line of `.env` long before its worker is told to reload. */
  #current(): Record<string, string> {
    if (performance.now() - this.#foundAt < FRESH_MS) return this.#values;
    this.#foundAt = performance.now();
    const found = this.#find();
    if (!isDeepStrictEqual(found, this.#values)) this.#values = found;
    return this.#values;
  }

  /** A mask of a tool's own variables and of these secrets. */
  maskWith(own: Record<string, string>): Mask {
    let made: { of: Record<string, string>; mask: Mask } | undefined;
    const current = (): Mask => {
      const secrets = this.#current();
      if (made?.of !== secrets) made = { of: secrets, mask: maskFor(own, secrets) };
      return made.mask;
    };
    return {
      get values() {
        return current().values;
      },
      text: (text) => current().text(text),
      json: (value) => current().json(value),
    };
  }
}
