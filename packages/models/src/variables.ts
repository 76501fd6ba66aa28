import { validateHeaderName, validateHeaderValue } from "node:http";
import { isJsonObject, maskOf, type Provider, parseJson, RiendaError } from "@rienda/protocol";

export type Variables = Readonly<Record<string, string | undefined>>;

const KEY_VARIABLES = [
  "ANTHROPIC_API_KEY",
  "ANTHROPIC_AUTH_TOKEN",
  "OPENAI_API_KEY",
  "GOOGLE_GENERATIVE_AI_API_KEY",
  "GEMINI_API_KEY",
  "AZURE_API_KEY",
  "AZURE_OPENAI_API_KEY",
  "AZURE_CLIENT_SECRET",
  "AWS_BEARER_TOKEN_BEDROCK",
  "AWS_SECRET_ACCESS_KEY",
  "AWS_SESSION_TOKEN",
  "GOOGLE_VERTEX_API_KEY",
  "OLLAMA_API_KEY",
  "RIENDA_MODEL_API_KEY",
];

/** The first of these variables that is set. */
export function required(env: Variables, provider: Provider, ...variables: string[]): string {
  const value = variables.map((variable) => env[variable]).find(Boolean);
  if (value) return value;
  throw new RiendaError(
    "model_not_configured",
    `${provider}/… models need ${variables.join(" or ")}, which is not set.`,
    "Set it in .env, or in the orchestrator's environment.",
  );
}

/** The headers that every request to a model carries. The error quotes none, since they often hold a gateway's key. */
export function headersIn({ RIENDA_MODEL_HEADERS: written }: Variables): Record<string, string> {
  if (!written) return {};
  const headers = parseJson(written);
  if (isJsonObject(headers) && Object.entries(headers).every(([name, value]) => isHeader(name, value)))
    return headers as Record<string, string>;
  throw new RiendaError(
    "model_not_configured",
    "RIENDA_MODEL_HEADERS is not a JSON object of header names and one-line strings.",
    'Write it like {"X-Team": "payments"}.',
  );
}

function isHeader(name: string, value: unknown): boolean {
  try {
    validateHeaderName(name);
    validateHeaderValue(name, String(value));
    return typeof value === "string";
  } catch {
    return false;
  }
}

/** A local server takes any key, and masking a stand-in such as `x` or `none` would garble its errors. */
function mayBeReal(key: string): boolean {
  return key.length >= 6 || (key.length >= 3 && /\P{L}/u.test(key));
}

/** Some providers quote the key that they refuse. */
export function withoutKeys(message: string, env: Variables): string {
  const headers = Object.values(Object(parseJson(env.RIENDA_MODEL_HEADERS ?? "")));
  const keys = [
    ...KEY_VARIABLES.map((variable) => [variable, env[variable] ?? ""] as const),
    ...headers.map((value) => ["RIENDA_MODEL_HEADERS", String(value).replace(/^Bearer /i, "")] as const),
  ];
  return keys.reduce(
    (text, [variable, key]) => (mayBeReal(key) ? text.replaceAll(key, maskOf(variable)) : text),
    message,
  );
}
