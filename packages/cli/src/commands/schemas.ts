import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { editorSchemas } from "@rienda/project/editor-schemas";
import { type JsonOption, show } from "../terminal/listing.ts";
import { indented, inline } from "../terminal/text.ts";

export function writeSchemas(dir: string): string[] {
  mkdirSync(dir, { recursive: true });
  return Object.entries(editorSchemas()).map(([name, text]) => {
    writeFileSync(join(dir, name), text);
    return join(dir, name);
  });
}

export function schemas(dir: string, options: JsonOption): void {
  show({ files: writeSchemas(dir) }, options, ({ files }) => [
    "Wrote:",
    ...indented(files.map((file) => inline(file))),
    "",
    "To use one, start a YAML file with a line such as:",
    ...indented([inline(`# yaml-language-server: $schema=${join(dir, "policy.json")}`)]),
  ]);
}
