import { expect, test } from "vitest";
import { disguiseIn, looksAlike } from "../src/look-alikes.ts";
import { distinctPeople, isReservedName, isSamePerson, ownerKeyOf } from "../src/names.ts";

test.each([
  { one: "ana@example.com", other: "Ana@Example.com", person: true, owner: true },
  { one: "jos\u00e9", other: "JOSE\u0301", person: true, owner: true },
  { one: "ana", other: "\uff41na", person: true, owner: false },
  { one: "ana", other: "an\u200da\ufe0f", person: true, owner: false },
  { one: "ana b", other: "ana\u00a0 b", person: true, owner: false },
  { one: "strasse", other: "stra\u1e9ee", person: true, owner: false },
  { one: "kim", other: "\u212aim", person: true, owner: false },
  { one: "kim", other: "k\u0131m", person: true, owner: false },
  { one: "jose", other: "jos\u00e9", person: false, owner: false },
  { one: "ana", other: "anna", person: false, owner: false },
])("$one and $other are one person: $person, and one owner: $owner", ({ one, other, person, owner }) => {
  expect([isSamePerson(one, other), ownerKeyOf(one) === ownerKeyOf(other)]).toEqual([person, owner]);
});

test("each person is kept once, as first spelled", () => {
  expect(distinctPeople(["Ana", "ben", "ana", "BEN"])).toEqual(["Ana", "ben"]);
});

test("a reserved name is reserved in any spelling, and nothing else is", () => {
  const reserved = ["Rienda", "POLICY", "reconcile", "late  result", "link", "Trigger:x", `task_${"0".repeat(20)}`];
  expect([...reserved, "trigger", "task_runner", "rienda-bot"].filter(isReservedName)).toEqual(reserved);
});

test.each([
  ["sam", "Sam", true],
  ["coco", "\u0441\u043e\u0441\u043e", true],
  ["tom", "\u0422\u041e\u041c", true],
  ["alice", "aIice", true],
  ["ivan", "Ivan", true],
  ["shop-1", "sh0p\u2010l", true],
  ["shop-1", "shop-2", false],
  ["ali", "all", false],
])("%s looks like %s: %s", (one, other, isAlike) => {
  expect(looksAlike(one, other)).toBe(isAlike);
});

test.each([
  ["\u0430na", "mixes Latin and Cyrillic letters in one word"],
  ["ana\u3164", "has an invisible character"],
  ["ana\u00a0b", "has an invisible character"],
  ["po1icy", "looks like a reserved one"],
  ["Иван@example.com", undefined],
  ["山田たろうbot", undefined],
  ["José Núñez", undefined],
])("%s %s", (name, disguise) => {
  expect(disguiseIn(name)).toBe(disguise);
});
