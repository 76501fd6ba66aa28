import { setTimeout as delay } from "node:timers/promises";
import { ADMIN_KEY } from "@rienda/testing";
import type { Cluster } from "./cluster.ts";

/** A request to a frozen replica is given up after this long. It may still be carried out when that one thaws. */
const PATIENCE_MS = 4000;
const RETRY_MS = 150;

export interface Answer<Body> {
  status: number;
  body: Body;
}

/** A careful client of the API: it repeats a request, on alternating replicas, until one gives a definite answer. */
export class Caller {
  readonly #urls: string[];
  readonly #stop: AbortSignal;
  #requests = 0;

  constructor({ members }: Cluster, stop: AbortSignal) {
    this.#urls = members.filter(({ replica }) => replica.name === "api").map(({ replica }) => replica.api.url);
    this.#stop = stop;
  }

  get<Body>(path: string): Promise<Answer<Body>> {
    return this.#send(path, { method: "GET" }, {});
  }

  post<Body>(path: string, body: object, headers: Record<string, string> = {}): Promise<Answer<Body>> {
    return this.#send(path, { method: "POST", body: JSON.stringify(body) }, headers);
  }

  async list<Item>(path: string): Promise<Item[]> {
    return (await this.get<{ data: Item[] }>(`${path}&limit=1000`)).body.data;
  }

  async #send<Body>(path: string, init: RequestInit, more: Record<string, string>): Promise<Answer<Body>> {
    const headers = { authorization: `Bearer ${ADMIN_KEY}`, "content-type": "application/json", ...more };
    for (let turn = this.#requests++; ; turn++) {
      this.#stop.throwIfAborted();
      const url = this.#urls[turn % this.#urls.length] + path;
      const answer = await fetch(url, { ...init, headers, signal: AbortSignal.timeout(PATIENCE_MS) })
        .then(async (response) => ({ status: response.status, body: (await response.json()) as Body }))
        .catch(() => undefined);
      if (answer && answer.status < 500) return answer;
      await delay(RETRY_MS);
    }
  }
}
