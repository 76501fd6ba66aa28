import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    include: ["{packages,services,infra,tests}/**/*.test.ts"],
    globalSetup: ["tests/setup.ts"],
    // Most tests wait on real processes. These limits only catch a hang; no test measures speed.
    testTimeout: 90_000,
    hookTimeout: 90_000,
    expect: { poll: { timeout: 45_000, interval: 25 } },
    maxWorkers: 3,
  },
});
