import { type Http, path, type Query, type RequestOptions } from "./http.ts";

export interface Page<Item> {
  data: Item[];
  nextCursor: string | null;
}

export interface Paging {
  limit?: number | undefined;
  cursor?: string | null | undefined;
}

/** A list of the API, newest first unless it is by name. */
export class Listing<Item, Filters = unknown, Extra = unknown> {
  protected readonly http: Http;
  protected readonly route: string;

  constructor(http: Http, route: string) {
    this.http = http;
    this.route = route;
  }

  /** One page. */
  list(query?: Filters & Paging, options?: RequestOptions): Promise<Page<Item> & Extra> {
    return this.http.get(this.route, query as Query, options);
  }

  /** Every item, reading pages as they are needed. `limit` is the size of a page. */
  async *each(query?: Filters & Paging, options?: RequestOptions): AsyncGenerator<Item> {
    let cursor = query?.cursor;
    do {
      const page = await this.list({ ...query, cursor } as Filters & Paging, options);
      yield* page.data;
      cursor = page.nextCursor;
    } while (cursor);
  }

  async all(query?: Filters & Paging, options?: RequestOptions): Promise<Item[]> {
    const items: Item[] = [];
    for await (const item of this.each(query, options)) items.push(item);
    return items;
  }

  protected routeOf(id: string, rest = ""): string {
    return this.route + path`/${id}` + rest;
  }
}

export class Collection<Item, Filters = unknown> extends Listing<Item, Filters> {
  async get(id: string, options?: RequestOptions): Promise<Item> {
    return this.http.get(this.routeOf(id), {}, options);
  }

  /** For the changes that the server takes only once, however often they are sent. */
  protected async settle(id: string, action: string, body: unknown, options?: RequestOptions): Promise<Item> {
    return this.http.json("POST", this.routeOf(id, action), { ...options, body, isRepeatable: true });
  }
}
