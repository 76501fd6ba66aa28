// Bare BullMQ, with no safety at all: `bullmq.ts <api | turns | tools>`.
import { randomUUID } from "node:crypto";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { Queue, Worker } from "bullmq";
import { Redis } from "ioredis";
import { type Message, opening, runTool, type Turn, takeTurn } from "./turn.ts";

const connection = new Redis(process.env.REDIS_URL ?? "", { maxRetriesPerRequest: null });
const options = { connection, defaultJobOptions: { removeOnComplete: true, removeOnFail: true } };
const turns = new Queue<{ id: string }>("turns", options);
const tools = new Queue<{ id: string; call: NonNullable<Turn["call"]> }>("tools", options);
const append = (id: string, message: Message): Promise<number> =>
  connection.rpush(`history:${id}`, JSON.stringify(message));

async function turn(id: string): Promise<void> {
  const history = await connection.lrange(`history:${id}`, 0, -1);
  const { message, call, text } = await takeTurn(history.map((entry) => JSON.parse(entry) as Message));
  await append(id, message);
  await (call ? tools.add("call", { id, call }) : connection.publish("done", `${id} ${text}`));
}

if (process.argv[2] === "turns") {
  await new Worker<{ id: string }>("turns", ({ data }) => turn(data.id), {
    connection,
    concurrency: 256,
  }).waitUntilReady();
} else if (process.argv[2] === "tools") {
  const worker = new Worker<Parameters<typeof tools.add>[1]>(
    "tools",
    async ({ data: { id, call } }) => {
      await append(id, runTool(call));
      await turns.add("turn", { id });
    },
    { connection, concurrency: 256 },
  );
  await worker.waitUntilReady();
} else {
  const waiting = new Map<string, (output: string) => void>();
  const subscriber = connection.duplicate().on("message", (_channel: string, message: string) => {
    const [id = "", output = ""] = message.split(" ");
    waiting.get(id)?.(output);
    waiting.delete(id);
  });
  await subscriber.subscribe("done");
  const server = createServer({ keepAliveTimeout: 120_000 }, async (request, response) => {
    const id = randomUUID();
    waiting.set(id, (output) => response.end(JSON.stringify({ output })));
    await append(id, opening(((await json(request)) as { input: string }).input));
    await turns.add("turn", { id });
  });
  await new Promise<void>((resolve) => server.listen(Number(process.env.PORT), "127.0.0.1", resolve));
}
console.log("Ready.");
