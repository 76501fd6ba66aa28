import { expect, test } from "vitest";
import { unseal } from "../src/sealing.ts";

test("a seal as format 3 stores it opens only with the same secret, in the same installation", () => {
  const stored = {
    variables: ["SHOP_PASSWORD"],
    data: "lq3QwUAkWF0NxinSqnicTZHF6NPEm2UbDJFVOGDaNiLsOM01dsLHLYXmorL5ddky2dgm",
  };
  const open = (installationSecret: string, SHOP_PASSWORD: string) =>
    unseal(stored, { installationSecret, values: { SHOP_PASSWORD } });
  expect([open("installation", "hunter2"), open("installation", "hunter3"), open("another", "hunter2")]).toEqual([
    { login: "ana:hunter2" },
    undefined,
    undefined,
  ]);
});
