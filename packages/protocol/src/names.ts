/**
 * What is left of a name without its letter case, its Unicode form and its invisible characters. Two names that fold
 * alike are one person wherever that stops something. The result is for comparing, and not for showing or storing.
 */
export function foldedName(name: string): string {
  const visible = name.replace(/\p{Default_Ignorable_Code_Point}/gu, "").normalize("NFKC");
  // The way through upper case joins letters that have two small forms, such as σ and ς, or ß and ss.
  return visible.toLowerCase().toUpperCase().toLowerCase().normalize("NFKC").replace(/\s+/g, " ").trim();
}

export function isSamePerson(one: string, other: string): boolean {
  return one === other || foldedName(one) === foldedName(other);
}

/** Each person once, as their name was first spelled. */
export function distinctPeople(names: readonly string[]): string[] {
  return [...Map.groupBy(names, foldedName).values()].flatMap((spellings) => spellings.slice(0, 1));
}

/**
 * Names from an issuer that give the same text here are one owner. That grants access, so it joins less than `foldedName`
 * does: ß is not ss, a dotless ı is not i, and the Kelvin sign, which both steps below would make a k, stays as it is.
 */
export function ownerKeyOf(name: string): string {
  return name.replace(/[^\u212a]+/g, (part) => part.toLowerCase().normalize("NFC"));
}

/** The names that Rienda itself writes where a person's name could stand. */
export const RESERVED_NAMES = ["rienda", "policy", "reconcile", "late result", "link", "eval"];

/** A trigger owns its tasks, and a parent task cancels its children under its id. */
const RESERVED_FORMS = /^trigger:|^task_[0-9a-z]{20}$/;

export function isReservedName(name: string): boolean {
  const folded = foldedName(name);
  return RESERVED_NAMES.includes(folded) || RESERVED_FORMS.test(folded);
}
