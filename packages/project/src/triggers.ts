import type { Finding, Json } from "@rienda/protocol";
import { messageOf } from "@rienda/protocol";
import { zoneAmbiguity } from "@rienda/protocol/zone-names";
import { type Agents, agentFileOf, needingScope } from "./agents.ts";
import type { Config } from "./config.ts";
import { CONFIG_FILE } from "./config.ts";
import { cronAmbiguity } from "./cron-ambiguity.ts";
import type { Environment } from "./environment.ts";
import { suggestion } from "./nearest.ts";
import { Schedule } from "./schedule.ts";
import type { TriggerEntry } from "./trigger-schema.ts";
import { substitute } from "./variables.ts";

/** A trigger with its variables filled in. It has a `schedule` if it has `cron`. */
export interface Trigger extends TriggerEntry {
  name: string;
  schedule?: Schedule;
}

type Fault = [key: string, message: string, remedy: string];

const CRON_FORM = 'Write five fields, or six with seconds, as in "0 3 * * *".';

function scheduleOf(cron: string, timeZone = "UTC"): Schedule | Fault {
  const fields = cron.trim().split(/\s+/);
  const [why, remedy = ""] = ([5, 6].includes(fields.length) && cronAmbiguity(fields)) || [];
  if (why) return ["cron", `"${cron}" can be read in two ways: ${why}`, remedy];
  const ambiguity = zoneAmbiguity(timeZone);
  if (ambiguity) return ["timeZone", ambiguity, "Name a place, like Europe/London."];
  try {
    const schedule = new Schedule(cron, timeZone);
    return schedule.after(Date.now()) === undefined ? ["cron", `The time "${cron}" never comes.`, CRON_FORM] : schedule;
  } catch (error) {
    if (error instanceof RangeError && /time zone/i.test(error.message))
      return ["timeZone", `"${timeZone}" is not a time zone.`, "Write it like Europe/Madrid."];
    const cause = messageOf(error)
      .replace(/^CronPattern: /, "")
      .replace(/\.?$/, ".");
    return ["cron", `"${cron}" is not a cron expression: ${cause}`, CRON_FORM];
  }
}

/** Fills in the variables of `triggers`, which only the API needs to have. No error quotes a secret. */
export function resolveTriggers(
  config: Config,
  env: Environment,
): { triggers: Map<string, Trigger>; errors: Finding[] } {
  const triggers = new Map<string, Trigger>();
  const errors: Finding[] = [];
  for (const [name, written] of Object.entries(config.triggers)) {
    const { value, missing } = substitute(written as Json, env);
    const entry = value as TriggerEntry;
    const faults = missing.map(
      (variable): Fault => ["", `The variable ${variable} is not set.`, "Set it in .env or in the environment."],
    );
    const schedule = entry.cron === undefined || faults.length > 0 ? undefined : scheduleOf(entry.cron, entry.timeZone);
    const { signature, secret = [] } = entry.webhook ?? {};
    if (Array.isArray(schedule)) faults.push(schedule);
    else if (
      faults.length === 0 &&
      signature === "standard" &&
      !secret.every((one) => /^(whsec_)?[A-Za-z0-9+/]{16,}={0,2}$/.test(one))
    )
      faults.push([
        "webhook",
        "The secret is not whsec_ followed by base64.",
        "Copy it from the sender, or choose its signature.",
      ]);
    else if (faults.length === 0) triggers.set(name, { ...entry, name, ...(schedule && { schedule }) });
    for (const [key, message, remedy] of faults)
      errors.push({
        file: CONFIG_FILE,
        line: config.lineOf(["triggers", name, ...(key ? [key] : [])]),
        message,
        remedy,
      });
  }
  return { triggers, errors };
}

/** The triggers that can start no task: their agent is not loaded, or it needs a scope that they do not give. */
export function lintTriggers(
  config: Config,
  triggers: Map<string, Trigger>,
  { agents }: Pick<Agents, "agents">,
): Finding[] {
  return [...triggers.values()].flatMap(({ name, agent, webhook, memoryScope }) => {
    const place = { file: CONFIG_FILE, line: config.lineOf(["triggers", name, "agent"]) };
    const found = agents.get(agent)?.agent;
    if (!found)
      return {
        ...place,
        message: `No agent named "${agent}" is loaded.`,
        remedy: suggestion(agent, [...agents.keys()]),
      };
    const keeper = webhook && memoryScope === undefined && needingScope(found, { agents });
    if (!keeper) return [];
    return {
      ...place,
      message: `${keeper.name} keeps notes, and ${name} does not say whose they are, so its events are refused.`,
      remedy: `Give the trigger a memoryScope, such as event.customer.id, or write \`memory: shared\` in ${agentFileOf(keeper.name)}.`,
    };
  });
}

/** The triggers that would often ask people whether an event is a replay. */
export function lintEventIds(config: Config, triggers: Map<string, Trigger>): Finding[] {
  return [...triggers.values()]
    .filter(({ webhook }) => webhook?.header?.toLowerCase() === "x-shopify-hmac-sha256" && !webhook.idHeader)
    .map(({ name }) => ({
      file: CONFIG_FILE,
      line: config.lineOf(["triggers", name, "webhook"]),
      message: `Shopify sends one body for several topics, so ${name} needs approval to act on all but the first.`,
      remedy: "Add `idHeader: X-Shopify-Webhook-Id` to its webhook.",
    }));
}
