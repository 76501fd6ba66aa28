import { isDeepStrictEqual } from "node:util";
import { containsMasks, isJsonObject, type Json, mapStrings, maskOf } from "@rienda/protocol";
import { isSecretIfShort, MIN_SECRET_LENGTH } from "@rienda/protocol/secret-names";
import { DECODINGS, originsIn, PERCENT } from "./decodings.ts";

/** Such as a URL, in a Python repr, in JSON. */
const MAX_LAYERS = 3;
/** A shorter part of a value could be an ordinary word before an ellipsis. */
const MIN_EXCERPT_LENGTH = 8;
const MAX_EXCERPT_LENGTH = 1000;
const ANCHOR_LENGTH = 16;
const CUT = /["']?(?:\.{3}|…)["']?/g;
const IN_WORD = /[\p{L}\p{N}]/u;
const BASIC_AUTH = /(?<=\bBasic )[A-Za-z0-9+/]+=*/g;

export interface Mask {
  /** What it hides, by name. */
  values: Record<string, string>;
  text(text: string): string;
  json(value: Json): Json;
}

interface Secret {
  name: string;
  text: string;
}

/** One way of writing a secret. */
interface Form extends Secret {
  /** Its longest run of letters and digits. Escaping leaves those alone, so a text without it need not be decoded. */
  anchor: string;
}

type Span = { name: string; start: number; end: number };

/** Replaces the values of a tool's variables, and any other secrets, with their names, however they were escaped or encoded. */
export function maskFor(own: Record<string, string>, others: Record<string, string> = {}): Mask {
  // A URL whose password is masked already keeps the rest, which an error about that server needs.
  const isOwn = (value: string): boolean => value.length >= MIN_SECRET_LENGTH && Object.values(own).includes(value);
  const more = Object.entries(others).filter(
    ([name, value]) => own[name] !== value && ![value, ...passwordIn(value)].some(isOwn),
  );
  const variables = {
    ...own,
    ...Object.fromEntries(more.map(([name, value]) => [name in own ? `${name}'` : name, value])),
  };
  const secrets = new Set(Object.values(others));
  const named = Object.entries(variables);
  const short = named.filter(([, value]) => secrets.has(value)).flatMap(shortSecretsIn);
  const long = named.flatMap(([name, value]) =>
    [value, ...passwordIn(value)].flatMap((text) => (text.length >= MIN_SECRET_LENGTH ? { name, text } : [])),
  );
  const forms = [...long, ...short].flatMap(formsOf);
  if (forms.length === 0) return { values: variables, text: (text) => text, json: (value) => value };
  // Nearly every text has no secret, and one search shows that.
  const anyAnchor = new RegExp([...new Set(forms.map(({ anchor }) => anchor.slice(0, ANCHOR_LENGTH)))].join("|"));
  const text = (text: string): string => {
    const suspects = anyAnchor.test(text) ? forms.filter(({ anchor }) => text.includes(anchor)) : [];
    const found = suspects.length > 0 ? spansOf(suspects, text) : [];
    const spans = [...found, ...excerptsIn(text, own), ...basicAuthIn(text, short)];
    return spans.length === 0 ? text : covered(text, spans);
  };
  return { values: variables, text, json: (value) => mapStrings(value, text) };
}

/** A driver that is given a URL often names only its password in an error. */
function passwordIn(value: string): string[] {
  const password = URL.parse(value)?.password;
  return password ? [password] : [];
}

/** A name may end in primes, which tell several values of one variable apart. */
function shortSecretsIn([name, value]: [string, string]): Secret[] {
  const texts = isSecretIfShort(name.replace(/'+$/, ""), value) ? [value] : [];
  const decoded = passwordIn(value).map((password) => password.replace(PERCENT.escapes, PERCENT.decode));
  return [...texts, ...decoded].flatMap((text) => (text.length < MIN_SECRET_LENGTH ? { name, text } : []));
}

function formsOf({ name, text: value }: Secret): Form[] {
  return encodingsOf(value).flatMap((form) => {
    // A URL keeps a value's own %41 as it is while it escapes the rest, and decoding then undoes both.
    const texts = new Set([form, form.replace(PERCENT.escapes, PERCENT.decode)]);
    return [...texts]
      .filter((text) => text === value || text.length >= MIN_SECRET_LENGTH)
      .map((text) => ({ name, text: withoutPluses(text), anchor: longestWord(form) }));
  });
}

function encodingsOf(value: string): string[] {
  const bytes = Buffer.from(value);
  const hex = bytes.toString("hex");
  const forms = [
    value,
    ...[value, ...value.split("\n")].map((part) => part.trim()),
    ...base64Of(bytes).flatMap((form) => [form, form.replaceAll("+", "-").replaceAll("/", "_")]),
    hex,
    hex.toUpperCase(),
  ];
  return [...new Set(forms)];
}

/** Alone, and inside a longer text such as `user:password`, where it can start at three places of a group of bytes. */
function base64Of(bytes: Buffer): string[] {
  const inside = [0, 1, 2].map((before) =>
    Buffer.concat([Buffer.alloc(before), bytes])
      .toString("base64")
      .slice(Math.ceil((before * 4) / 3), Math.floor(((before + bytes.length) * 4) / 3)),
  );
  const alone = bytes.toString("base64");
  return [alone, alone.replaceAll("=", ""), ...inside];
}

/** A form's query writes a space as a plus, so the two are taken for the same. */
function withoutPluses(text: string): string {
  return text.replaceAll("+", " ");
}

function longestWord(text: string): string {
  return text.split(/[^A-Za-z0-9]/).reduce((longest, word) => (word.length > longest.length ? word : longest));
}

/** Where the forms are in a text, as it stands or with some layers of escapes undone. `seen` spares repeated work. */
function spansOf(forms: Form[], text: string, layers = MAX_LAYERS, seen = new Map<string, number>()): Span[] {
  if ((seen.get(text) ?? -1) >= layers) return [];
  seen.set(text, layers);
  const searched = withoutPluses(text);
  const spans: Span[] = [];
  for (const { name, text: form } of forms) {
    for (let start = searched.indexOf(form); start !== -1; start = searched.indexOf(form, start + form.length)) {
      const end = start + form.length;
      const neighbours = searched.charAt(start - 1) + searched.charAt(end);
      if (form.length >= MIN_SECRET_LENGTH || !IN_WORD.test(neighbours)) spans.push({ name, start, end });
    }
  }
  if (layers === 0) return spans;
  for (const decoding of DECODINGS) {
    const inner = spansOf(forms, text.replace(decoding.escapes, decoding.decode), layers - 1, seen);
    const origins = inner.length > 0 ? originsIn(text, decoding) : [];
    for (const { name, start, end } of inner)
      spans.push({ name, start: origins[start] ?? 0, end: origins[end] ?? text.length });
  }
  return spans;
}

/** Where a text quotes only part of a value and marks the cut with an ellipsis, as the errors of `JSON.parse` do. */
function excerptsIn(text: string, variables: Record<string, string>): Span[] {
  if (!text.includes("...") && !text.includes("…")) return [];
  return [...text.matchAll(CUT)].flatMap(({ 0: cut, index }) =>
    Object.entries(variables).flatMap(([name, value]) => {
      const after = index + cut.length;
      let [start, end] = [index, after];
      while (start > 0 && index - start < MAX_EXCERPT_LENGTH && value.includes(text.slice(start - 1, index))) start--;
      while (end < text.length && end - after < MAX_EXCERPT_LENGTH && value.includes(text.slice(after, end + 1))) end++;
      const sides = [
        { name, start, end: index },
        { name, start: after, end },
      ];
      return sides.filter((side) => side.end - side.start >= MIN_EXCERPT_LENGTH);
    }),
  );
}

/** Inside other base64, a short password leaves too few characters to search for. So these headers are decoded. */
function basicAuthIn(text: string, passwords: Secret[]): Span[] {
  if (passwords.length === 0) return [];
  return [...text.matchAll(BASIC_AUTH)].flatMap(({ 0: token, index }) => {
    const parts = Buffer.from(token, "base64").toString().split(/:(.*)/s);
    const found = passwords.filter((password) => parts.includes(password.text));
    return found.map(({ name }) => ({ name, start: index, end: index + token.length }));
  });
}

function covered(text: string, spans: Span[]): string {
  let [masked, copiedTo] = ["", 0];
  for (const { name, start, end } of spans.sort((a, b) => a.start - b.start || b.end - a.end)) {
    if (start >= copiedTo) masked += `${text.slice(copiedTo, start)}${maskOf(name)}`;
    copiedTo = Math.max(copiedTo, end);
  }
  return masked + text.slice(copiedTo);
}

/** The variables whose values the mask would hide in this value. */
export function variablesIn(value: Json, mask: Mask): string[] {
  const masked = mask.json(value);
  if (isDeepStrictEqual(masked, value)) return [];
  const text = JSON.stringify(masked);
  return Object.keys(mask.values).filter((name) => text.includes(JSON.stringify(maskOf(name)).slice(1, -1)));
}

/**
 * Takes back from `actual` what was masked in `shown`, wherever masking it again gives the same.
 * Any other masked text is left out, so that it can neither pass for a match nor reach the tool as a value.
 */
export function unmasked(shown: Json, actual: Json | undefined, mask: Mask): Json | undefined {
  if (typeof shown === "string" && containsMasks(shown))
    return typeof actual === "string" && [actual, mask.text(actual)].includes(shown) ? actual : undefined;
  if (Array.isArray(shown)) {
    const items = shown.map((item, index) => unmasked(item, Array.isArray(actual) ? actual[index] : undefined, mask));
    return items.every((item) => item !== undefined) ? items : undefined;
  }
  if (!isJsonObject(shown)) return shown;
  const members = new Map(Object.entries(isJsonObject(actual) ? actual : {}));
  const keys = new Map([...members.keys()].map((key) => [mask.text(key), key]));
  return Object.fromEntries(
    Object.entries(shown).flatMap(([shownKey, item]) => {
      const key = members.has(shownKey) ? shownKey : (keys.get(shownKey) ?? shownKey);
      const value = unmasked(item, members.get(key), mask);
      return value === undefined ? [] : [[key, value]];
    }),
  );
}
