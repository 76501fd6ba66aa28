import { expect, test } from "vitest";
import { compileCondition } from "../src/cel.ts";
import { withUnreadableMasks } from "../src/masks.ts";

const facts = {
  amount: 5,
  link: "[masked SHOP]/1",
  rows: [{ id: "a", to: "[masked ESCROW]" }],
  tags: ["[masked ESCROW]", "new"],
  byName: { "[masked ESCROW]": 1 },
};
const holds = (source: string) => compileCondition(source, ["facts"])(withUnreadableMasks({ facts }));

test.each(["facts.amount == 5", 'facts.rows.exists(row, row.id == "a")', "size(facts.rows) == 1", "!has(facts.other)"])(
  "%s reads no mask, and holds",
  (source) => {
    expect(holds(source)).toBe(true);
  },
);

test.each([
  'facts.link.startsWith("https://")',
  'facts.rows.exists(row, row.to == "acct_1")',
  '"acct_1" in facts.tags',
  "has(facts.byName.acct_1)",
])("%s would decide on a mask, and fails", (source) => {
  expect(() => holds(source)).toThrow("masked as a secret");
});
