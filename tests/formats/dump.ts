import { writeFileSync } from "node:fs";
import { FORMAT } from "@rienda/core";
import type { Rig, TestRedis } from "@rienda/testing";

type Client = TestRedis["client"];

/** Commands that rebuild the stored data. Queues are left out: nothing may depend on them. */
export async function dump(client: Client): Promise<string[][]> {
  const keys = (await client.keys("*")).filter((key) => !/^\{rienda\}:(q|presence):/.test(key)).sort();
  return Promise.all(
    keys.map(async (key) => {
      const type = await client.type(key);
      if (type === "string") return ["SET", key, (await client.get(key)) ?? ""];
      if (type === "list") return ["RPUSH", key, ...(await client.lrange(key, 0, -1))];
      if (type === "set") return ["SADD", key, ...(await client.smembers(key)).sort()];
      if (type === "hash")
        return [
          "HSET",
          key,
          ...Object.entries(await client.hgetall(key))
            .sort()
            .flat(),
        ];
      return [
        "ZADD",
        key,
        ...((await client.call("ZRANGE", key, 0, -1, "WITHSCORES")) as string[]).flat().map(String).reverse(),
      ];
    }),
  );
}

/** Stops the rig's services cleanly, so that the store opens at any later time without a pause, and writes it down. */
export async function record(rig: Rig, suffix: string, fixture: object): Promise<void> {
  await Promise.all(rig.replicas.map((replica) => replica.hasExited || replica.child.stop("SIGTERM")));
  const text = JSON.stringify({ ...fixture, commands: await dump(rig.redis.client) }, null, 2);
  writeFileSync(new URL(`format-${FORMAT}${suffix}.json`, import.meta.url), `${text}\n`, { flag: "wx" });
}

export async function restore(client: Client, commands: string[][]): Promise<void> {
  for (const [name = "", ...args] of commands) await client.call(name, args);
}
