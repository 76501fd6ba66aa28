import type { Problem } from "@rienda/core/api";
import { currentKey, setKey } from "./credential.ts";

export interface Page<Item> {
  data: Item[];
  nextCursor: string | null;
}

export type Filters = Record<string, string | number | null | undefined>;

export class ApiError extends Error {
  override readonly name = "ApiError";
  /** 0 when no answer came. */
  readonly status: number;
  readonly code: string;

  constructor({ status, code, detail }: Pick<Problem, "status" | "code" | "detail">) {
    super(detail);
    this.status = status;
    this.code = code;
  }
}

export function isTransient(error: unknown): boolean {
  return !(error instanceof ApiError) || error.status === 0 || error.status === 429 || error.status >= 500;
}

interface Options {
  method?: "GET" | "POST" | "PUT" | "PATCH" | "DELETE";
  body?: object;
  headers?: Record<string, string>;
  signal?: AbortSignal;
  key?: string | null;
}

export async function send(path: string, options: Options = {}): Promise<Response> {
  const { method, body, headers, signal, key = currentKey() } = options;
  const response = await fetch(`/v1${path}`, {
    method: method ?? (body ? "POST" : "GET"),
    headers: { authorization: `Bearer ${key}`, ...(body && { "content-type": "application/json" }), ...headers },
    body: body && JSON.stringify(body),
    cache: "no-store",
    signal,
  }).catch((error: unknown) => {
    if (signal?.aborted) throw error;
    throw new ApiError({ status: 0, code: "unreachable", detail: "Rienda did not answer. Check that it is running." });
  });
  if (response.ok) return response;
  const { status } = response;
  if (status === 401 && key === currentKey()) setKey(null);
  const problem = (await response.json().catch(() => ({}))) as Partial<Problem>;
  throw new ApiError({ code: "unexpected", detail: `The server answered ${status}.`, ...problem, status });
}

export async function request<Body>(path: string, options?: Options): Promise<Body> {
  return (await send(path, options)).json();
}

export function withQuery(path: string, filters: Filters): string {
  const given = Object.entries(filters).flatMap(([name, value]) => (value ? [[name, String(value)]] : []));
  return given.length > 0 ? `${path}?${new URLSearchParams(given)}` : path;
}
