import { type KeyHolder, MAX_UNITS, pendingApprovals, type TaskState } from "@rienda/core";
import { type DocumentKind, type Entry, ID_PREFIX, LISTED_KINDS, type ListedKind, OF_TASK } from "@rienda/engine/ports";
import type { Redis } from "ioredis";
import { HASHES } from "./documents.ts";
import { referenceIn } from "./files.ts";
import { lastWriteIn } from "./history.ts";
import { keys, PREFIX } from "./keys.ts";
import { actIn, ROWS_PER_LIST, rowIn } from "./ledger-log.ts";
import { notificationOf } from "./outbox.ts";
import { failoverDocuments } from "./upgrade.ts";

// Every key that Rienda has ever written, and how it reads in the engine's words. Only plain read commands are used.

/** `id` is what follows the key's kind. A key that can be large is read page by page. */
export type Reader =
  | { whole(redis: Redis, key: string, id: string): Promise<Entry[]> }
  | { paged(redis: Redis, key: string, id: string): AsyncIterable<Entry[]> };

const PAGE = 500;
const SLACK_FIELD = "slack:";

/** Indexes and a limit's sum are made anew, news goes with its notification, and references with their reviews. The rest only wakes and informs. */
const LEFT = /^(q|presence|awaited|index|holds|files-of):|^limit:[^:]*:sum$|^(news|witness)$/;

function parsed<Value>(text: string): Value {
  return JSON.parse(text) as Value;
}

async function expiryOf(redis: Redis, key: string): Promise<number | null> {
  const left = await redis.pttl(key);
  return left === -1 ? null : Date.now() + left;
}

/** A key may have expired since it was listed. */
function text(entryOf: (text: string, id: string) => Entry): Reader {
  return {
    async whole(redis, key, id) {
      const stored = await redis.get(key);
      return stored === null ? [] : [entryOf(stored, id)];
    },
  };
}

/** The members of a sorted set with their scores, or the fields of a hash with their values. */
async function* pairsIn(pages: AsyncIterable<string[]>): AsyncGenerator<[string, string][]> {
  for await (const page of pages) {
    if (page.length > 0) yield page.flatMap((name, at) => (at % 2 === 0 ? [[name, page[at + 1] ?? ""]] : []));
  }
}

function scored(entryOf: (member: string, at: number, id: string) => Entry): Reader {
  return {
    async *paged(redis, key, id) {
      for await (const pairs of pairsIn(redis.zscanStream(key, { count: PAGE })))
        yield pairs.map(([member, score]) => entryOf(member, Number(score), id));
    },
  };
}

function fields(entryOf: (field: string, value: string, id: string) => Entry): Reader {
  return {
    async *paged(redis, key, id) {
      for await (const pairs of pairsIn(redis.hscanStream(key, { count: PAGE })))
        yield pairs.map(([field, value]) => entryOf(field, value, id));
    },
  };
}

function documentOf(kind: DocumentKind, id: string, text: string, expiresAt: number | null = null): Entry {
  return { kind: "document", document: { kind, id, text }, expiresAt };
}

function document(kind: DocumentKind): Reader {
  return {
    async whole(redis, key, id) {
      const [stored, expiresAt] = await Promise.all([redis.get(key), expiryOf(redis, key)]);
      return stored === null ? [] : [documentOf(kind, id, stored, expiresAt)];
    },
  };
}

async function task(redis: Redis, key: string, taskId: string): Promise<Entry[]> {
  const [hash, journal] = await Promise.all([redis.hgetall(key), redis.lrange(keys.journal(taskId), 0, -1)]);
  const { seq: _seq, head: _head, commit: _commit, state: stateText, ...others } = hash;
  const state = stateText === undefined ? undefined : parsed<TaskState>(stateText);
  const pending = (state ? pendingApprovals(state) : []).map((record) => [record.id, JSON.stringify(record)] as const);
  const entries = Object.entries({ ...others, ...Object.fromEntries(pending) }).map(([field, stored]): Entry => {
    if (field.startsWith(SLACK_FIELD)) return documentOf("slack-message", field.slice(SLACK_FIELD.length), stored);
    const collection = OF_TASK.find((name) => field.startsWith(ID_PREFIX[name]));
    if (!collection) throw new Error(`This release does not know its field ${field}.`);
    return { kind: "record", collection, record: parsed<never>(stored) };
  });
  // Once a task is deleted, only the effects that were kept are left.
  return state ? [{ kind: "task", state, journal }, ...entries] : entries;
}

/** A journal is read with its task. */
async function journal(redis: Redis, _key: string, taskId: string): Promise<Entry[]> {
  if (await redis.hexists(keys.task(taskId), "state")) return [];
  throw new Error("It is the journal of a task that is not stored.");
}

async function* limit(redis: Redis, key: string, bucket: string): AsyncGenerator<Entry[]> {
  const expiresAt = await expiryOf(redis, key);
  let sum = 0n;
  for await (const pairs of pairsIn(redis.zscanStream(key, { count: PAGE }))) {
    yield pairs.map(([member, score]) => {
      const [written, toolCallId = ""] = member.split(" ");
      const units = Math.min(Math.round(Number(written)), MAX_UNITS);
      sum += BigInt(units);
      return { kind: "share", bucket, toolCallId, units, at: Number(score) };
    });
  }
  yield [{ kind: "limit", bucket, units: sum, expiresAt }];
}

async function* outbox(redis: Redis, key: string): AsyncGenerator<Entry[]> {
  for await (const pairs of pairsIn(redis.zscanStream(key, { count: PAGE }))) {
    const texts = await redis.hmget(keys.news, ...pairs.map(([member]) => member));
    yield pairs.map(([member, score], index) => {
      const notification = notificationOf(member, texts[index]);
      return { kind: "notification", notification, at: Number(score) };
    });
  }
}

async function* watchers(redis: Redis, key: string, id: string): AsyncGenerator<Entry[]> {
  for await (const taskIds of redis.sscanStream(key, { count: PAGE }) as AsyncIterable<string[]>)
    yield taskIds.map((taskId) => ({ kind: "watcher", key: id, taskId }));
}

async function* references(redis: Redis, key: string): AsyncGenerator<Entry[]> {
  for await (const pairs of pairsIn(redis.zscanStream(key, { count: PAGE }))) {
    const entries = pairs.map(async ([member, score]): Promise<Entry> => {
      const reference = referenceIn(member);
      const text = (await redis.hget(keys.references(reference.fileId), reference.referrer)) ?? "";
      return { kind: "hold", reference, text, reviewAt: Number.isFinite(Number(score)) ? Number(score) : null };
    });
    yield await Promise.all(entries);
  }
}

async function* parts(redis: Redis, key: string, blob: string): AsyncGenerator<Entry[]> {
  for (const part of await redis.hkeys(key)) {
    const bytes = await redis.hgetBuffer(key, part);
    if (bytes) yield [{ kind: "part", blob, part: Number(part), bytes }];
  }
}

async function logRows(redis: Redis, key: string, list: string): Promise<Entry[]> {
  const texts = await redis.lrange(key, 0, -1);
  return texts.map((row, at) => ({ kind: "leaf", index: Number(list) * ROWS_PER_LIST + at, row: rowIn(row) }));
}

async function* logOutbox(redis: Redis, key: string): AsyncGenerator<Entry[]> {
  const length = await redis.llen(key);
  for (let start = 0; start < length; start += PAGE) {
    const entries = await redis.lrange(key, start, start + PAGE - 1);
    yield entries.map((entry, at) => ({ kind: "logEntry", entry, before: length - start - at }));
  }
}

/** The type makes a new kind of document fail to compile until it is named here. */
const DOCUMENTS: Record<Exclude<DocumentKind, ListedKind | "slack-message">, "one" | "many"> = {
  format: "one",
  history: "one",
  "copied-through": "one",
  "catalog-version": "one",
  quotas: "one",
  policy: "one",
  "agreed-policy": "one",
  "followed-policy": "one",
  "counted-limits": "one",
  "ledger-head": "one",
  "unsigned-links-until": "one",
  "link-key": "many",
  "event-type": "many",
  "rekeyed-through": "many",
  agent: "many",
  contract: "many",
  secret: "many",
  "signing-key": "many",
  "worker-key": "many",
  session: "many",
  person: "many",
  tree: "many",
  draft: "many",
  "draft-lock": "many",
  trial: "many",
  "given-up": "many",
  delivered: "many",
  "spent-key": "many",
  removal: "many",
  erased: "many",
  announcement: "many",
  trigger: "many",
  "settings-file": "many",
};

/** By the whole key, or by its start up to the colon before its id. */
const READERS = new Map<string, Reader>([
  [keys.task(""), { whole: task }],
  [keys.journal(""), { whole: journal }],
  [keys.due, scored((taskId, at) => ({ kind: "schedule", schedule: "due", taskId, at }))],
  [keys.finished, scored((taskId, at) => ({ kind: "schedule", schedule: "finished", taskId, at }))],
  [
    keys.writers,
    { whole: async (redis, key) => [documentOf("copied-through", "", `${lastWriteIn(await redis.hgetall(key))}`)] },
  ],
  [
    keys.failover,
    {
      whole: async (redis) => (await failoverDocuments(redis)).map(({ kind, id, text }) => documentOf(kind, id, text)),
    },
  ],
  [keys.idempotency(""), text((taskId, key) => ({ kind: "idempotency", key, taskId }))],
  [keys.shared(""), text((holder, key) => ({ kind: "holder", key, holder: parsed<KeyHolder>(holder) }))],
  [keys.watchers(""), { paged: watchers }],
  [
    keys.line(""),
    { whole: async (redis, key, thread) => [{ kind: "line", thread, taskIds: await redis.lrange(key, 0, -1) }] },
  ],
  [keys.note(""), text((note) => ({ kind: "record", collection: "notes", record: parsed(note) }))],
  [keys.limit(""), { paged: limit }],
  [keys.logRows(""), { whole: logRows }],
  [keys.logOutbox, { paged: logOutbox }],
  [keys.acts, scored((member, index) => ({ kind: "act", act: actIn(member, index) }))],
  [keys.reviews, { paged: references }],
  [keys.blob(""), { paged: parts }],
  [keys.outbox, { paged: outbox }],
  [keys.delivery(""), text((delivery) => ({ kind: "record", collection: "deliveries", record: parsed(delivery) }))],
  [keys.lane(""), scored((deliveryId, at, endpoint) => ({ kind: "lane", endpoint, deliveryId, at }))],
  [keys.day(""), fields((figure, amount, date) => ({ kind: "total", date, figure, amount: Number(amount) }))],
  ...LISTED_KINDS.map((kind) => [HASHES[kind], fields((id, stored) => documentOf(kind, id, stored))] as const),
  ...Object.entries(DOCUMENTS).map(
    ([kind, count]) => [`${PREFIX}:${kind}${count === "many" ? ":" : ""}`, document(kind as DocumentKind)] as const,
  ),
]);

/** How to read a key under the prefix: "left" if it holds nothing of its own, and `undefined` if it is not known. */
export function readerOf(key: string): { reader: Reader; id: string } | "left" | undefined {
  const name = key.slice(PREFIX.length + 1);
  if (LEFT.test(name)) return "left";
  const idAt = name.includes(":") ? PREFIX.length + name.indexOf(":") + 2 : key.length;
  const reader = READERS.get(key.slice(0, idAt));
  return reader && { reader, id: key.slice(idAt) };
}

/** Whether a key holds a store's data, and is of no use to a Redis beside PostgreSQL. The format keeps older releases out. */
export function isOfStore(key: string): boolean {
  return readerOf(key) !== undefined && !/^(q|presence|awaited):|^(witness|format)$/.test(key.slice(PREFIX.length + 1));
}
