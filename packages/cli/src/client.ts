import { setTimeout as delay } from "node:timers/promises";
import { type EventView, isJsonObject, parseJson, RiendaError } from "@rienda/core";
import { createParser } from "eventsource-parser";
import type { Connection } from "./connection.ts";

export interface Page<Item> {
  data: Item[];
  nextCursor: string | null;
}

export type Query = Record<string, string | number | undefined>;

interface Sending {
  query?: Query;
  body?: unknown;
  headers?: Record<string, string>;
}

const RECONNECT_MS = 500;

/** Builds a path whose parameters stay parameters, whatever was typed. */
export function path(parts: TemplateStringsArray, ...parameters: string[]): string {
  return String.raw({ raw: parts }, ...parameters.map(encodeURIComponent));
}

export function isOutage(error: unknown): boolean {
  return error instanceof RiendaError && (error.code === "unreachable" || error.code === "store_unavailable");
}

/** For a `catch`: retention can delete a task between its being listed and being read. */
export function ignoreDeleted(error: unknown): undefined {
  if (error instanceof RiendaError && error.code === "not_found") return undefined;
  throw error;
}

export class Client {
  readonly connection: Connection;

  constructor(connection: Connection) {
    this.connection = connection;
  }

  get<Answer>(route: string, query?: Query): Promise<Answer> {
    return this.send("GET", route, { query });
  }

  post<Answer>(route: string, body?: unknown, headers?: Record<string, string>): Promise<Answer> {
    return this.send("POST", route, { body, headers });
  }

  async send<Answer>(method: string, route: string, sending: Sending = {}): Promise<Answer> {
    return (await (await this.#fetch(method, route, sending)).json()) as Answer;
  }

  async *each<Item>(route: string, query: Query = {}): AsyncGenerator<Item> {
    let cursor: string | undefined;
    do {
      const page = await this.get<Page<Item>>(route, { ...query, cursor });
      yield* page.data;
      cursor = page.nextCursor ?? undefined;
    } while (cursor);
  }

  all<Item>(route: string, query?: Query): Promise<Item[]> {
    return Array.fromAsync(this.each<Item>(route, query));
  }

  /** Every event of a task, once each, until it ends. It reconnects for as long as the server is away. */
  async *events(taskId: string, onOutage: (error: RiendaError) => void): AsyncGenerator<EventView> {
    let seq = 0;
    for (let failures = 0; ; ) {
      try {
        const headers = { accept: "text/event-stream", "last-event-id": String(seq) };
        const response = await this.#fetch("GET", path`/v1/tasks/${taskId}/events`, { headers });
        if (!response.body) return;
        failures = 0;
        const events: EventView[] = [];
        const parser = createParser({ onEvent: ({ data }) => events.push(JSON.parse(data) as EventView) });
        for await (const chunk of response.body.pipeThrough(new TextDecoderStream())) {
          parser.feed(chunk);
          for (const event of events.splice(0)) {
            seq = event.seq;
            yield event;
          }
        }
      } catch (error) {
        // A TypeError is a stream that broke off.
        if (!isOutage(error) && !(error instanceof TypeError)) throw error;
        if (++failures === 4 && error instanceof RiendaError) onOutage(error);
        await delay(RECONNECT_MS);
      }
    }
  }

  async #fetch(method: string, route: string, sending: Sending, retries = 5): Promise<Response> {
    const { query = {}, body, headers } = sending;
    const { url, key } = this.connection;
    const search = new URLSearchParams(
      Object.entries(query).flatMap(([name, value]): [string, string][] =>
        value === undefined ? [] : [[name, String(value)]],
      ),
    );
    const response = await fetch(`${url}${route}${search.size > 0 ? `?${search}` : ""}`, {
      method,
      headers: {
        authorization: `Bearer ${key}`,
        ...(body !== undefined && { "content-type": "application/json" }),
        ...headers,
      },
      body: body === undefined ? undefined : JSON.stringify(body),
      redirect: "error",
    }).catch((error: Error) => {
      const cause = (error.cause as NodeJS.ErrnoException | undefined)?.code ?? "no answer";
      throw new RiendaError(
        "unreachable",
        `Cannot reach Rienda at ${url} (${cause}).`,
        "Start `rienda dev`, or check RIENDA_URL.",
      );
    });
    if (response.ok) return response;
    const problem = parseJson(await response.text());
    if (response.status === 429 && retries > 0) {
      await delay(1000);
      return this.#fetch(method, route, sending, retries - 1);
    }
    if (isJsonObject(problem) && typeof problem.code === "string")
      throw new RiendaError(problem.code, String(problem.detail), "");
    throw new RiendaError(
      response.status >= 502 ? "unreachable" : "not_rienda",
      `${url} answered ${response.status}.`,
      "Check that RIENDA_URL is Rienda's API.",
    );
  }
}
