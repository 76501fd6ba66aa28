import type { Finding, Json } from "@rienda/protocol";
import { CONFIG_FILE, type Config } from "./config.ts";
import type { Environment } from "./environment.ts";
import type { SlackConfig, WebhookConfig } from "./receiver-schemas.ts";
import { substitute } from "./variables.ts";
import type { Path } from "./yaml-file.ts";

export type { SlackConfig, WebhookConfig };

/** Those who are told of events, with their variables filled in. No error quotes a value. */
export interface Receivers {
  webhooks: WebhookConfig[];
  slack: SlackConfig | undefined;
  errors: Finding[];
}

const SECRET = /^whsec_([A-Za-z0-9+/]{4}){4,}([A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?$/;

export function resolveReceivers(config: Config, env: Environment): Receivers {
  const errors: Finding[] = [];
  const addProblem = (path: Path, message: string, remedy: string): void =>
    void errors.push({ file: CONFIG_FILE, line: config.lineOf(path), message, remedy });

  function resolve<Receiver extends WebhookConfig | SlackConfig>(written: Receiver, path: Path): Receiver[] {
    const before = errors.length;
    const { value, missing } = substitute(written as Json, env);
    for (const name of missing)
      addProblem(path, `The variable ${name} is not set.`, "Set it in .env or in the environment.");
    if (missing.length > 0) return [];
    const receiver = value as Receiver;
    const [key, url] = "url" in receiver ? ["url", URL.parse(receiver.url)] : ["apiUrl", URL.parse(receiver.apiUrl)];
    if (!url || !/^https?:$/.test(url.protocol) || url.username) {
      addProblem(
        [...path, key],
        "The URL is not an http or https URL, or holds a user name.",
        "Correct it. Requests are signed instead.",
      );
    }
    if ("secret" in receiver && !receiver.secret.every((secret) => SECRET.test(secret))) {
      addProblem(
        [...path, "secret"],
        "The secret is not whsec_ followed by base64.",
        'Make one with: echo "whsec_$(openssl rand -base64 32)"',
      );
    }
    return errors.length === before ? [receiver] : [];
  }
  return {
    webhooks: config.webhooks.flatMap((webhook, index) => resolve(webhook, ["webhooks", index])),
    slack: config.slack && resolve(config.slack, ["slack"])[0],
    errors,
  };
}
