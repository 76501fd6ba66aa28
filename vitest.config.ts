import { tmpdir } from "node:os";
import { join } from "node:path";
import { configDefaults, defineConfig } from "vitest/config";
import { LongestFirst } from "./tests/longest-first.ts";

/** What starts no process. */
const QUICK = [
  "{packages,services}/*/test/**/*.test.ts",
  "tests/{harness,simulation,stores/engine}/**/*.test.ts",
  "tests/**/{memory,*.quick}.test.ts",
];

/** These replace modules with `vi.mock`, which takes Vite's runner and a worker of their own. */
const MOCKING = ["tests/simulation/seeded-bugs.test.ts"];

/** These run on PostgreSQL too. RIENDA_TEST_STORE=postgres puts every end-to-end test on it. */
const ON_BOTH_STORES = [
  "approvals",
  "erasure",
  "one-process",
  "threads",
  "storage",
  "late-callback",
  "key-form",
  "key-version",
  "key-fences",
];

/** The files that start the most processes. */
const HEAVIEST = [
  "tests/console/pages.test.ts",
  "tests/e2e/key-fences.test.ts",
  "tests/e2e/recovery-shutdown.test.ts",
  "tests/formats/{copy,formats}.test.ts",
];

/** CI sets this. It adds the seeded bugs, the heaviest files and the second store, which would take `npm test` past its ten minutes. */
const runsAll = process.env.RIENDA_TEST_ALL === "true";

export default defineConfig({
  test: {
    // Node runs the tests as it runs the product, and a worker loads the product once for all of its files.
    experimental: { viteModuleRunner: false, nodeLoader: false },
    isolate: false,
    // Where the product keeps its own, so that workers, helpers and services strip and compile each file once.
    env: { NODE_COMPILE_CACHE: join(tmpdir(), "node-compile-cache") },
    // Libraries of services that run in a worker write to its console, which matters only when a test fails.
    silent: "passed-only",
    sequence: { sequencer: LongestFirst },
    // These limits only catch a hang; no test measures speed.
    testTimeout: 90_000,
    hookTimeout: 90_000,
    expect: { poll: { timeout: 45_000, interval: 50 } },
    // More than the cores of a small machine, because many tests wait for leases and time-outs.
    maxWorkers: 4,
    projects: [
      { extends: true, test: { name: "quick", include: QUICK, exclude: [...configDefaults.exclude, ...MOCKING] } },
      {
        extends: true,
        test: {
          name: "quick-mocking",
          include: runsAll ? MOCKING : [],
          isolate: true,
          experimental: { viteModuleRunner: true },
        },
      },
      {
        extends: true,
        test: {
          name: "real",
          include: ["{infra,tests}/**/*.test.ts"],
          exclude: [...configDefaults.exclude, ...QUICK, ...(runsAll ? [] : HEAVIEST)],
          globalSetup: ["tests/setup.ts"],
        },
      },
      {
        extends: true,
        test: {
          name: "postgres",
          include:
            runsAll && !process.env.RIENDA_TEST_STORE ? ON_BOTH_STORES.map((name) => `tests/e2e/${name}.test.ts`) : [],
          env: { RIENDA_TEST_STORE: "postgres" },
        },
      },
    ],
  },
});
