import http, { type IncomingMessage } from "node:http";
import https from "node:https";
import { MAX_REPLY_BYTES } from "@rienda/protocol";
import { TooLarge } from "./failures.ts";

/** An answer wraps its reply, and a stream wraps every few letters of it. Past these, the rest is not even read. */
const MAX_ANSWER_BYTES = 4 * MAX_REPLY_BYTES;
const MAX_STREAM_BYTES = 32 * MAX_REPLY_BYTES;
/** Replies come in bursts. With the default of 256, most connections would be closed just before they are needed again. */
const MAX_FREE_SOCKETS = 2048;

/** Changes an answer, or one line of a stream, before the SDK reads it. */
export type Rewrite = (text: string) => string;

/** A server that was asked for a stream, and answered all at once. */
export class Unstreamed extends Error {
  readonly response: Response;

  constructor(response: Response) {
    super("The answer is not a stream.");
    this.response = response;
  }
}

/**
 * The part of `fetch` that a model call uses, on node:http, for less than half of the CPU.
 * It follows no redirect, and has no time-out of its own that could cut a slow model short.
 */
export function modelFetch(rewrite?: Rewrite): typeof fetch {
  return (input, init) => send(input, init, (message) => whole(message, rewrite));
}

export function streamFetch(rewrite?: Rewrite): typeof fetch {
  return (input, init) =>
    send(input, init, async (message) => {
      if (message.statusCode !== 200) return whole(message);
      const type = message.headers["content-type"] ?? "";
      if (!/event-?stream/.test(type)) throw new Unstreamed(await whole(message, rewrite));
      // Bedrock's stream is binary, and has a call's arguments as text.
      const chunks = rewrite && type.startsWith("text/") ? byLine(bounded(message), rewrite) : bounded(message);
      return new Response(ReadableStream.from(chunks), { headers: { "content-type": type } });
    });
}

function send(
  input: Parameters<typeof fetch>[0],
  { method, headers, body, signal }: RequestInit = {},
  read: (message: IncomingMessage) => Promise<Response>,
): Promise<Response> {
  return new Promise((resolve, reject) => {
    const url = new URL(String(input));
    // The SDK recognises a network failure by this shape.
    const fail = (cause: Error): void => {
      if (cause instanceof Unstreamed) reject(cause);
      else reject(signal?.aborted ? signal.reason : new TypeError("fetch failed", { cause }));
    };
    // The global agent is the one that knows the proxy.
    const { request, globalAgent } = url.protocol === "https:" ? https : http;
    globalAgent.maxFreeSockets = MAX_FREE_SOCKETS;
    signal?.throwIfAborted();
    const sent = request(url, { method, headers: headers as Record<string, string> }, (message) =>
      read(message).then(resolve, fail),
    );
    // As an option, the signal would cost a dozen listeners.
    const abort = (): void => void sent.destroy(new Error("The call was aborted."));
    signal?.addEventListener("abort", abort);
    sent.on("close", () => signal?.removeEventListener("abort", abort));
    sent.on("error", fail).end(body as string);
  });
}

async function* bounded(message: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  let size = 0;
  for await (const chunk of message) {
    size += chunk.length;
    if (size > MAX_STREAM_BYTES) throw new TooLarge();
    yield chunk;
  }
}

/** A chunk can end in the middle of a number or a character, so a line is held back until it is whole. */
async function* byLine(chunks: AsyncIterable<Buffer>, rewrite: Rewrite): AsyncGenerator<Buffer> {
  const rewritten = (pieces: Buffer[]): Buffer =>
    Buffer.from(
      Buffer.concat(pieces)
        .toString()
        .replace(/[^\r\n]+/g, (line) => rewrite(line)),
    );
  let held: Buffer[] = [];
  for await (const chunk of chunks) {
    const end = Math.max(chunk.lastIndexOf("\n"), chunk.lastIndexOf("\r")) + 1;
    if (end > 0) {
      yield rewritten([...held, chunk.subarray(0, end)]);
      held = [];
    }
    held.push(chunk.subarray(end));
  }
  yield rewritten(held);
}

function whole(message: IncomingMessage, rewrite?: Rewrite): Promise<Response> {
  return new Promise((resolve, reject) => {
    const chunks: Buffer[] = [];
    let size = 0;
    message.on("error", reject).on("data", (chunk: Buffer) => {
      chunks.push(chunk);
      size += chunk.length;
      if (size > MAX_ANSWER_BYTES) message.destroy(new TooLarge());
    });
    message.on("end", () => {
      const bytes = Buffer.concat(chunks);
      resolve(responseOf(message, rewrite ? Buffer.from(rewrite(bytes.toString())) : bytes));
    });
  });
}

/** What the SDK reads of a `Response`. A real one builds a web stream, which costs more than the request itself. */
function responseOf({ statusCode = 0, statusMessage, headers }: IncomingMessage, bytes: Buffer): Response {
  const unread = [bytes];
  const reader = {
    read: async () => ({ done: unread.length === 0, value: unread.pop() }),
    cancel: async () => {},
    releaseLock: () => {},
  };
  return {
    ok: statusCode >= 200 && statusCode < 300,
    status: statusCode,
    statusText: statusMessage ?? "",
    headers: new Map(Object.entries(headers)),
    body: { getReader: () => reader },
  } as unknown as Response;
}
