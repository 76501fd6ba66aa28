import { expect, test } from "vitest";
import { chaos } from "../chaos/launch.ts";

const LIMIT_SECONDS = 300;

test("failovers to a synchronous standby lose nothing and pause nothing, and a stray replica is refused", async () => {
  const kinds = "kill,freeze,wipe,cut,queues,stray,failover,standby,cancel,terminate,restart";
  const { code, output, figure } = await chaos(
    `--store postgres --seed 1 --effects 1000 --faults 11 --concurrency 24 --kinds ${kinds}`,
    LIMIT_SECONDS,
  );
  expect(code, output).toBe(0);
  expect(figure("failovers")).toBeGreaterThanOrEqual(4);
  expect(figure("waits for the standby interrupted")).toBeGreaterThan(0);
  expect(figure("pauses by Rienda")).toBe(0);
});

test.each([
  ["failovers to an asynchronous standby", "--store postgres --async-standby --faults 2 --kinds lag,failover"],
  // Each kind has a dump in one round, and a copy of the files in the other.
  ["restored backups of PostgreSQL", "--store postgres --faults 4 --kinds restore,rollback"],
  ["restored backups of Redis", "--faults 2 --kinds restore,rollback"],
])("after %s, nothing is claimed until the pause ends, and no known task's call runs twice", async (_, flags) => {
  const { code, output, figure } = await chaos(
    `${flags} --shape two --seed 1 --effects 300 --concurrency 24`,
    LIMIT_SECONDS,
  );
  expect(code, output).toBe(0);
  expect(figure("pauses by Rienda")).toBeGreaterThan(0);
  expect(figure("claims lost, of tasks still known")).toBeGreaterThan(0);
});
