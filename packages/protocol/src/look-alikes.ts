import { foldedName, isReservedName, RESERVED_NAMES } from "./names.ts";

// These checks follow Unicode's UTS #39. They are for a name that an administrator chooses, which can be chosen again.

/** The scripts that have letters shaped like Latin ones, or like each other's. */
const SIMILAR_SCRIPTS = ["Latin", "Cyrillic", "Greek", "Armenian", "Cherokee", "Coptic", "Lisu"];

/** For each Latin letter, the characters that are drawn like it. Capitals are listed apart, since Н is H but н is no h. */
const DRAWN_LIKE = {
  a: "аαɑАΑ",
  b: "ЬВΒ",
  c: "сСᴄ",
  d: "ԁ",
  e: "еЕΕ",
  g: "ɡց",
  h: "һհНΗ",
  i: "іιɩ",
  j: "јϳЈ",
  k: "кκКΚ",
  l: "1|IІΙӀӏǀ",
  m: "МΜ",
  n: "ոΝ",
  o: "0оοօОΟՕᴏ",
  p: "рρРΡ",
  q: "ԛզ",
  s: "ѕЅՏꜱ",
  t: "ТΤ",
  u: "υս",
  v: "νѵᴠ",
  w: "ԝԜᴡ",
  x: "хχХΧ",
  y: "уγУΥ",
  z: "Ζᴢ",
  "-": "‐‒–−",
  "'": "‘’ʼ",
};
const LATIN_FOR = new Map(
  Object.entries(DRAWN_LIKE).flatMap(([latin, others]) => [...others].map((other) => [other, latin] as const)),
);

/** The name as someone would read it at a glance. */
function skeletonOf(name: string): string {
  const read = [...name.normalize("NFKD")].map((character) => LATIN_FOR.get(character) ?? character).join("");
  return foldedName(read).replaceAll("rn", "m");
}

/** Whether a reader could take one of these names for the other. */
export function looksAlike(one: string, other: string): boolean {
  return skeletonOf(one) === skeletonOf(other) || skeletonOf(foldedName(one)) === skeletonOf(foldedName(other));
}

/** What would let this name pass for another, whatever names there are. */
export function disguiseIn(name: string): string | undefined {
  if (/[\p{Default_Ignorable_Code_Point}\u2800]|[^\S ]/u.test(name)) return "has an invisible character";
  for (const word of name.normalize("NFKC").match(/[\p{L}\p{M}]+/gu) ?? []) {
    const scripts = SIMILAR_SCRIPTS.filter((script) => new RegExp(`\\p{Script=${script}}`, "u").test(word));
    if (scripts.length > 1) return `mixes ${scripts.join(" and ")} letters in one word`;
  }
  const looksReserved = isReservedName(skeletonOf(name)) || RESERVED_NAMES.some((other) => looksAlike(name, other));
  return looksReserved ? "looks like a reserved one" : undefined;
}
