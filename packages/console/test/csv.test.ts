import { expect, test } from "vitest";
import { toCsv } from "../src/effects/csv.ts";

test.each([
  ["=1+1", `"'=1+1"`],
  ["+1", `"'+1"`],
  ["-1+1", `"'-1+1"`],
  ["@SUM(A1)", `"'@SUM(A1)"`],
  ["  =1", `"'  =1"`],
  ["\tx", `"'\tx"`],
  ["＝1", `"'＝1"`],
  ["a;=1", `"a;'=1"`],
  ["a\n=1", `"a\n'=1"`],
  ['say "hi", twice', `"say ""hi"", twice"`],
  ["P-1001", `"P-1001"`],
  [-5, "-5"],
  [null, `""`],
  [{ a: "=1" }, `"{""a"":""=1""}"`],
])("the cell %j is written as %s", (value, written) => {
  expect(toCsv([[value]])).toBe(`${written}\r\n`);
});
