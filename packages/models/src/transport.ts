import { request as requestHttp } from "node:http";
import { request as requestHttps } from "node:https";

const MAX_ANSWER_BYTES = 64 * 1024 * 1024;

/**
 * The part of `fetch` that a model call uses, on node:http, for about half of the CPU.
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
      response.on("end", () => {
        const init = { status: response.statusCode, headers: response.headers as Record<string, string> };
        // An odd status makes the constructor throw, which must fail this call and not the process.
        Promise.try(() => new Response(size > 0 ? Buffer.concat(chunks) : null, init)).then(resolve, fail);
      });
    });
    request.on("error", fail).end(body as string);
  });
