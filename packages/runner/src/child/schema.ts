import { isJsonObject, type JsonObject } from "@rienda/core/json";
import { encode } from "./encode.ts";

export type Parse = (value: unknown) => Promise<{ value: unknown } | { problem: string }>;

export interface ReadSchema {
  /** `undefined` if the schema's library cannot say. */
  jsonSchema: JsonObject | undefined;
  /** `undefined` for plain JSON Schema, which the worker applies. */
  parse: Parse | undefined;
}

type Issue = { message: string; path?: readonly (PropertyKey | { key: PropertyKey })[] };

interface Standard {
  validate(value: unknown): Promise<{ value?: unknown; issues?: Issue[] }>;
  jsonSchema?: Record<"input" | "output", (options: object) => unknown>;
}

interface AiSdkSchema {
  jsonSchema: unknown;
  validate?(value: unknown): Promise<{ success: true; value: unknown } | { success: false; error: Error }>;
}

const AI_SDK_SCHEMA = Symbol.for("vercel.ai.schema");

/** Reads a Standard Schema, an AI SDK schema (lazy or not) or plain JSON Schema. */
export async function readSchema(given: unknown, side: "input" | "output"): Promise<ReadSchema | undefined> {
  if (given === null || (typeof given !== "object" && typeof given !== "function")) return undefined;
  if ("~standard" in given) {
    const standard = given["~standard"] as Standard;
    const options = { target: "draft-2020-12", libraryOptions: { unrepresentable: "any" } };
    return { jsonSchema: asObject(standard.jsonSchema?.[side](options)), parse: parseWith(standard) };
  }
  if (typeof given === "function") return readSchema(given(), side);
  if (AI_SDK_SCHEMA in given) {
    const { jsonSchema, validate } = given as unknown as AiSdkSchema;
    const parse: Parse | undefined =
      validate &&
      (async (value) => {
        const result = await validate(value);
        return result.success ? { value: result.value } : { problem: result.error.message };
      });
    return { jsonSchema: asObject(await jsonSchema), parse };
  }
  const jsonSchema = asObject(given);
  return jsonSchema && { jsonSchema, parse: undefined };
}

function asObject(value: unknown): JsonObject | undefined {
  const json = encode(value);
  return isJsonObject(json) ? json : undefined;
}

function parseWith(standard: Standard): Parse {
  return async (value) => {
    const { issues, value: parsed } = await standard.validate(value);
    if (!issues) return { value: parsed };
    const describe = ({ path = [], message }: Issue): string => {
      const where = path.map((step) => String(typeof step === "object" ? step.key : step)).join(".");
      return where ? `${where}: ${message}` : message;
    };
    return { problem: issues.slice(0, 8).map(describe).join("; ") };
  };
}
