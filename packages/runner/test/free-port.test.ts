import { expect, test } from "vitest";
import { freePort } from "../src/free-port.ts";

// Of this many ports drawn at random, two would be the same in 998 runs of 1,000.
const DRAWN = 500;

test("a port is not given out twice, though nothing listens on it", async () => {
  const ports = new Set();
  for (let drawn = 0; drawn < DRAWN; drawn++) ports.add(await freePort());
  expect(ports.size).toBe(DRAWN);
});
