import { type Finding, messageOf } from "@rienda/protocol";
import { isLongNumber } from "@rienda/protocol/read-json";
import { type Document, isMap, isNode, isScalar, isSeq, parseDocument, type Tags } from "yaml";
import type { z } from "zod";
import { suggestion } from "./nearest.ts";
import { lineAt } from "./text-file.ts";

export type Path = readonly PropertyKey[];

interface Read<Value> {
  value: Value;
  errors?: undefined;
  /** The plain data, before the schema has turned its texts into values and added defaults. */
  data: unknown;
  /** It holds only comments, or keys with nothing after them, which is what an interrupted save leaves. */
  isBlank: boolean;
  lineOf(path: Path): number;
}

export type Parsed<Value> = Read<Value> | { value?: undefined; errors: Finding[] };

export interface YamlSource {
  file: string;
  text: string;
  /** Lines of the file that come before `text`. */
  linesBefore?: number;
  /** The file holds a task's data, not only settings, so its long numbers are read as they are in JSON. */
  containsData?: boolean;
  /** What to do about each of these unknown keys at the top. */
  remedies?: Record<string, string>;
  /** Runs on the plain data before it is checked. */
  prepare?(data: unknown): unknown;
}

/** Reads YAML against a strict schema. Each mistake comes back with its line and the nearest valid name. */
export function parseYaml<Schema extends z.ZodType>(source: YamlSource, schema: Schema): Parsed<z.output<Schema>> {
  const { file, linesBefore = 0, prepare = (data) => data } = source;
  // Pasted text brings no-break spaces, which look like indentation and are not.
  const text = source.text.replace(/^[ \u00a0]+|(?<=[:-])\u00a0/gm, (spaces) => " ".repeat(spaces.length));
  const document = parseDocument(text, {
    prettyErrors: false,
    customTags: source.containsData ? keepingLongNumbers : null,
  });
  const lineOf = (path: Path): number => linesBefore + lineAt(text, offsetOf(document, path));

  const [syntax] = [...document.errors, ...document.warnings];
  if (syntax) {
    const line = linesBefore + lineAt(text, syntax.pos[0]);
    return { errors: [{ file, line, message: `Invalid YAML: ${syntax.message}.`, remedy: YAML_REMEDY }] };
  }
  let data: unknown;
  try {
    data = document.toJS();
  } catch (error) {
    return { errors: [{ file, line: null, message: `Invalid YAML: ${messageOf(error)}.`, remedy: YAML_REMEDY }] };
  }

  const prepared = prepare(data ?? {});
  const result = schema.safeParse(prepared, { reportInput: true, error: listValidKeys });
  if (result.success) return { value: result.data, data: prepared, isBlank: isBlank(data), lineOf };
  const remedies = new Map(Object.entries(source.remedies ?? {}));
  const errors = result.error.issues.flatMap(explain).map(({ path, ...rest }) => ({
    file,
    line: lineOf(path),
    ...rest,
    remedy: remedies.get(path.join(".")) ?? rest.remedy,
  }));
  return { errors: errors.sort((a, b) => a.line - b.line) };
}

function isBlank(data: unknown): boolean {
  const values = Object.values(data ?? {});
  return data === null || (values.length > 0 && values.every((value) => value === null));
}

function keepingLongNumbers(tags: Tags): Tags {
  return tags.map((tag) => {
    if (typeof tag === "string" || tag.collection || !/:(int|float)$/.test(tag.tag)) return tag;
    const resolve: typeof tag.resolve = (written, ...rest) =>
      isLongNumber(asJsonNumber(written)) ? written : tag.resolve(written, ...rest);
    return { ...tag, resolve };
  });
}

/** YAML also allows 0xff, 0o17, +1, 007, .5 and 5. */
function asJsonNumber(written: string): string {
  if (/^0(x[\da-fA-F]+|o[0-7]+)$/.test(written)) return String(BigInt(written));
  return written
    .replace(/^[+-]?0*/, "")
    .replace(/^(?![1-9])/, "0")
    .replace(/\.(?!\d)/, "");
}

const YAML_REMEDY = "Indent with spaces, and quote any value that starts with * or ! or holds a colon.";

/** Only here, and not in the finished issue, is the schema at hand; so its keys travel in the message. */
function listValidKeys(issue: z.core.$ZodRawIssue): string | undefined {
  return issue.code === "unrecognized_keys" ? Object.keys((issue.inst as z.ZodObject).shape).join(" ") : undefined;
}

function explain(issue: z.core.$ZodIssue): { path: Path; message: string; remedy: string }[] {
  const { path } = issue;
  const where = path.length > 0 ? path.join(".") : "The file";
  switch (issue.code) {
    case "unrecognized_keys":
      return issue.keys.map((key) => ({
        path: [...path, key],
        message: `"${key}" is not a known key${path.length > 0 ? ` of ${where}` : ""}.`,
        remedy: suggestion(key, issue.message.split(" ")),
      }));
    case "invalid_value": {
      const valid = issue.values.map(String);
      if (issue.input === undefined)
        return [{ path, message: `${where} is missing.`, remedy: `Use one of: ${valid.join(", ")}.` }];
      return [
        {
          path,
          message: `${where} cannot be ${JSON.stringify(issue.input)}.`,
          remedy: suggestion(String(issue.input), valid),
        },
      ];
    }
    case "invalid_key":
      return issue.issues.flatMap((inner) => explain({ ...inner, path }));
    default: {
      if (issue.code === "invalid_type" && issue.input === undefined)
        return [{ path, message: `${where} is missing.`, remedy: "Add it." }];
      const [cause = "", ...advice] = issue.message.replace(/^Invalid input: /, "").split(/(?<=\.) (?=[A-Z])/);
      return [
        { path, message: `${where}: ${cause.replace(/\.?$/, ".")}`, remedy: advice.join(" ") || "Correct the value." },
      ];
    }
  }
}

/** Where the deepest part of the path that exists begins. */
function offsetOf(document: Document, path: Path): number {
  let node: unknown = document.contents;
  let offset = 0;
  for (const step of path) {
    const pair = isMap(node)
      ? node.items.find(({ key }) => isScalar(key) && String(key.value) === String(step))
      : undefined;
    node = isSeq(node) ? node.items[Number(step)] : pair?.value;
    const start = pair?.key ?? node;
    if (!isNode(start)) break;
    offset = start.range?.[0] ?? offset;
  }
  return offset;
}
