import { type IncomingMessage, request as requestHttp } from "node:http";
import { request as requestHttps } from "node:https";

const MAX_ANSWER_BYTES = 64 * 1024 * 1024;

/**
 * The part of `fetch` that a model call uses, on node:http, for less than half of the CPU.
 * It follows no redirect, and has no time-out of its own that could cut a slow model short.
 */
export const modelFetch: typeof fetch = (input, { method, headers, body, signal } = {}) =>
  new Promise((resolve, reject) => {
    const url = new URL(String(input));
    // The SDK recognises a network failure by this shape.
    const fail = (cause: Error): void =>
      reject(signal?.aborted ? signal.reason : new TypeError("fetch failed", { cause }));
    const options = { method, headers: headers as Record<string, string>, signal: signal ?? undefined };
    const request = (url.protocol === "https:" ? requestHttps : requestHttp)(url, options, (response) => {
      const chunks: Buffer[] = [];
      let size = 0;
      response.on("error", fail).on("data", (chunk: Buffer) => {
        chunks.push(chunk);
        size += chunk.length;
        if (size > MAX_ANSWER_BYTES) request.destroy(new Error(`The answer is larger than ${MAX_ANSWER_BYTES} bytes.`));
      });
      response.on("end", () => resolve(wholeResponse(response, Buffer.concat(chunks))));
    });
    request.on("error", fail).end(body as string);
  });

/** What the SDK reads of a `Response`. A real one builds a web stream, which costs more than the request itself. */
function wholeResponse({ statusCode = 0, statusMessage, headers }: IncomingMessage, bytes: Buffer): Response {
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
