import { ApiError, type Client, createClient } from "@rienda/sdk/client/index";
import { currentKey, setKey } from "./credential.ts";

export type { Page } from "@rienda/sdk/client/index";

export type Filters = Record<string, string | number | null | undefined>;

export function isTransient(error: unknown): boolean {
  return error instanceof ApiError && (error.isTransient || error.status >= 500);
}

/** The package's own client. Retries are left to the query cache, and a key that is refused signs its user out. */
export function rienda(key = currentKey() ?? ""): Client {
  return createClient({
    url: location.origin,
    key,
    retries: 0,
    async fetch(url, init) {
      const response = await fetch(url, init);
      if (response.status === 401 && key === currentKey()) setKey(null);
      return response;
    },
  });
}

interface Options {
  method?: "POST" | "PUT" | "PATCH" | "DELETE";
  body?: object;
  headers?: Record<string, string>;
  signal?: AbortSignal;
}

/** By path under /v1, which is also how the query cache names what it holds. */
export async function request<Body>(path: string, { method, ...sending }: Options = {}): Promise<Body> {
  return rienda().http.json(method ?? (sending.body ? "POST" : "GET"), `/v1${path}`, sending);
}

export function withQuery(path: string, filters: Filters): string {
  const given = Object.entries(filters).flatMap(([name, value]) => (value ? [[name, String(value)]] : []));
  return given.length > 0 ? `${path}?${new URLSearchParams(given)}` : path;
}
