// The `default` keywords of a JSON Schema.
import { setTimeout } from "node:timers/promises";
import { canonicalJson, isJsonObject, type Json, type JsonObject } from "@rienda/protocol/json";
import { valueAt } from "./paths.ts";

/** Under these keywords, "default" would be the name of a field. */
const BY_NAME = new Set(["properties", "patternProperties", "$defs", "definitions"]);
/** Long enough for a default that reads the clock to show it. */
const CLOCK_TICK_MS = 3;

/**
 * A library writes a computed default, such as a random id, as the value that it had that time. That would give the tool
 * a new contract at each load, and offer the model one id for every call. So the schema is made twice, and those are dropped.
 */
export async function withoutComputedDefaults<Made extends Json | undefined>(make: () => Promise<Made>): Promise<Made> {
  const first = await make();
  if (first === undefined || !JSON.stringify(first).includes('"default":')) return first;
  await setTimeout(CLOCK_TICK_MS);
  return withSharedDefaults(first, await make()) as Made;
}

export function withoutDefaults(schema: Json): Json {
  return withSharedDefaults(schema, undefined);
}

function withSharedDefaults(node: Json, twin: unknown, containsNames = false): Json {
  if (Array.isArray(node)) return node.map((item, index) => withSharedDefaults(item, valueAt(twin, [String(index)])));
  if (!isJsonObject(node)) return node;
  const members = Object.entries(node).flatMap(([key, item]): [string, Json][] => {
    const other = valueAt(twin, [key]);
    if (containsNames || key !== "default")
      return [[key, withSharedDefaults(item, other, !containsNames && BY_NAME.has(key))]];
    return other !== undefined && canonicalJson(item) === canonicalJson(other) ? [[key, item]] : [];
  });
  return Object.fromEntries(members);
}

/** Adds what a value leaves out. A default of null is not added, because a server may read it as "clear this field". */
export function withDefaults(root: JsonObject, value: Json, schemas: unknown[] = [root]): Json {
  const applying = [...applyingSchemas(root, schemas, value)];
  const below = (...path: string[]): unknown[] => applying.map((schema) => valueAt(schema, path));
  if (Array.isArray(value)) return value.map((item) => withDefaults(root, item, below("items")));
  if (!isJsonObject(value)) return value;
  const given = Object.entries(value).map(([key, item]) => [key, withDefaults(root, item, below("properties", key))]);
  const added = below("properties")
    .flatMap((properties) => Object.entries(properties ?? {}))
    .map(([key, schema]) => [key, [...applyingSchemas(root, [schema], null)].find((one) => "default" in one)?.default])
    .filter(([key, fallback]) => fallback !== undefined && fallback !== null && !Object.hasOwn(value, String(key)));
  return Object.fromEntries([...given, ...added]) as JsonObject;
}

/** These schemas and the ones that they include. Of several alternatives, it cannot be told which one a server takes. */
function applyingSchemas(root: JsonObject, schemas: unknown[], value: Json): Set<JsonObject> {
  const found = new Set(schemas.filter(isJsonObject));
  for (const { $ref, allOf, anyOf } of found) {
    const target = typeof $ref === "string" && $ref.startsWith("#") && valueAt(root, $ref.split("/").slice(1));
    const choices = [anyOf ?? []].flat().filter((choice) => value === null || valueAt(choice, ["type"]) !== "null");
    const included = [target, ...[allOf].flat(), choices.length === 1 && choices[0]];
    for (const schema of included.filter(isJsonObject)) found.add(schema);
  }
  return found;
}
