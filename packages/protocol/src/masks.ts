import type { Json } from "./json.ts";

const START = "[masked ";

/** What stands in a text for the value of this variable. */
export function maskOf(variable: string): string {
  return `${START}${variable}]`;
}

export function masksIn(value: Json): string[] {
  return JSON.stringify(value).match(/\[masked [^\s\]"\\]+\]/g) ?? [];
}

export function containsMasks(value: Json): boolean {
  return JSON.stringify(value).includes(START);
}
