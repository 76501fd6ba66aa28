import { Folder } from "@rienda/testing";
import { expect, test } from "vitest";
import { load, python, typescript } from "./bench.ts";

test("a mistake in a helper is reported once, at its own file and line, and each tool says what it lacks", async () => {
  const importing = (helper: string) => `\nimport "${helper}";`;
  using project = new Folder({
    "tools/a.ts": importing("./_types.ts"),
    "tools/b.ts": importing("./_types.ts"),
    "tools/_types.ts": "\n\nexport const a: number = {{;",
    // Only V8 finds this one, and it has the tool's own name.
    "tools/c.ts": importing("../lib/c.ts"),
    "lib/c.ts": "\n\nlet a: number;\nlet a;",
    "tools/d.ts": importing("./_needs.js"),
    "tools/_needs.js": '\n\n\n\nimport "left-padd";',
    "tools/e.py": "\nimport _snake",
    "tools/_snake.py": "\n\ndef x(:",
    "tools/own.ts": "let a: number;\nlet a;\nexport {};",
  });
  using toolbox = await load(project);
  expect(toolbox.errors.map(({ file, line, remedy }) => `${file}:${line} ${remedy}`).sort()).toEqual([
    "lib/c.ts:4 Correct the syntax.",
    "tools/_needs.js:5 Run `npm install left-padd` in the project.",
    "tools/_snake.py:3 Correct the syntax.",
    "tools/_types.ts:3 Correct the syntax.",
    "tools/a.ts:2 Correct tools/_types.ts:3.",
    "tools/b.ts:2 Correct tools/_types.ts:3.",
    "tools/c.ts:2 Correct lib/c.ts:4.",
    "tools/d.ts:2 Correct tools/_needs.js:5.",
    "tools/e.py:2 Correct tools/_snake.py:3.",
    "tools/own.ts:2 Correct the syntax.",
  ]);
  expect(["a", "e"].map((name) => toolbox.isBroken(name))).toEqual([true, true]);
});

test("an undo or a callback of the wrong kind is an error", async () => {
  using project = new Folder({
    "tools/a.js": typescript('inputSchema: z.object({}), undo: "refund"'),
    "tools/b.js": typescript("inputSchema: z.object({}), callback() {}"),
    "tools/c.py": python("c", "def c(): pass", '{"type": "object"}', '"undo": "refund"'),
  });
  using toolbox = await load(project);
  expect(toolbox.errors.map(({ file, message }) => `${file} ${message}`).sort()).toEqual([
    "tools/a.js undo is not a function.",
    'tools/b.js callback cannot be "[function]".',
    'tools/c.py "undo" has no effect in the schema.',
  ]);
});
