import { BaseSequencer, type TestSpecification } from "vitest/node";

/** A worker is replaced when the project changes, so each project's files stay together. The short ones fill the end. */
const PROJECTS = ["real", "postgres", "quick-mocking", "quick"];

/** Vitest knows no durations in a fresh checkout, and a long file that starts late would end alone. */
const LONGEST = [
  "tests/console/",
  "tests/chaos/chaos.test.ts",
  "tests/e2e/effects.test.ts",
  "tests/e2e/cli.test.ts",
  "tests/e2e/recovery-",
  "tests/e2e/refund-desk.test.ts",
  "tests/simulation/",
];

function rank({ project, moduleId }: TestSpecification): number {
  const place = LONGEST.findIndex((path) => moduleId.includes(path));
  return PROJECTS.indexOf(project.name) * (LONGEST.length + 1) + (place < 0 ? LONGEST.length : place);
}

export class LongestFirst extends BaseSequencer {
  override async sort(files: TestSpecification[]): Promise<TestSpecification[]> {
    return (await super.sort(files)).toSorted((one, other) => rank(one) - rank(other));
  }
}
