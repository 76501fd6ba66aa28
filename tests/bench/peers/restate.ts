// The same loop as a Restate service, with one `ctx.run` for each model turn and each tool call.
import { createServer, type Http2ServerRequest, type Http2ServerResponse } from "node:http2";
import { createRequire } from "node:module";
import { opening, runTool, takeTurn } from "./turn.ts";

interface Context {
  run<Value>(name: string, action: () => Value | Promise<Value>): Promise<Value>;
}

interface Sdk {
  service(definition: object): object;
  createEndpointHandler(options: object): (request: Http2ServerRequest, response: Http2ServerResponse) => void;
}

// It is installed in the cache folder, and kept out of the project's dependencies.
const restate = createRequire(`${process.env.RESTATE_FOLDER}/`)("@restatedev/restate-sdk") as Sdk;

async function run(context: Context, { input }: { input: string }): Promise<{ output: string }> {
  const messages = [opening(input)];
  for (;;) {
    const { message, call, text } = await context.run("turn", () => takeTurn(messages));
    if (!call) return { output: text };
    messages.push(message, await context.run("tool", () => runTool(call)));
  }
}

const services = [restate.service({ name: "agent", handlers: { run } })];
createServer(restate.createEndpointHandler({ services })).listen(Number(process.env.PORT), "127.0.0.1", () =>
  console.log("Ready."),
);
