import { type Json, mapStrings } from "@rienda/core";

/** A shorter value, such as `true` or a port, would mask ordinary text. */
const MIN_SECRET_LENGTH = 6;

export interface Mask {
  text(text: string): string;
  json(value: Json): Json;
}

/** Replaces the values of a tool's variables with their names, also where they were URL- or JSON-encoded. */
export function maskFor(variables: Record<string, string>): Mask {
  const names = new Map<string, string>();
  for (const [name, value] of Object.entries(variables)) {
    const lines = value.includes("\n") ? value.split("\n") : [];
    for (const form of [
      value,
      encodeURIComponent(value.toWellFormed()),
      JSON.stringify(value).slice(1, -1),
      ...lines,
    ]) {
      if (form.length >= MIN_SECRET_LENGTH) names.set(form, name);
    }
  }
  if (names.size === 0) return { text: (text) => text, json: (value) => value };
  const forms = [...names.keys()].sort((a, b) => b.length - a.length);
  const pattern = new RegExp(forms.map((form) => RegExp.escape(form)).join("|"), "g");
  const text = (text: string): string => text.replace(pattern, (form) => `[masked ${names.get(form)}]`);
  return { text, json: (value) => mapStrings(value, text) };
}
