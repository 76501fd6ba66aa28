/** The hash tag keeps every key in one cluster slot, so that one script can change them together. */
export const PREFIX = "{rienda}";
export const QUEUE_PREFIX = `${PREFIX}:q`;

export const keys = {
  format: `${PREFIX}:format`,
  /** A hash: `seq`, `state`, the last `commit`, and one field per question, effect and settled approval, named by its id. */
  task: (id: string): string => `${PREFIX}:task:${id}`,
  journal: (id: string): string => `${PREFIX}:journal:${id}`,
  /** Task ids, scored by when the sweeper must next look at them. */
  due: `${PREFIX}:due`,
  /** Finished tasks with no open effect, scored by when they finished. */
  finished: `${PREFIX}:finished`,
  idempotency: (key: string): string => `${PREFIX}:idempotency:${key}`,
  holder: (ledgerKey: string): string => `${PREFIX}:holder:${ledgerKey}`,
  /** The tasks to wake when that holder changes. */
  watchers: (ledgerKey: string): string => `${PREFIX}:watchers:${ledgerKey}`,
  /** A list of the unfinished tasks of a thread, in the order in which they run. */
  line: (thread: string): string => `${PREFIX}:line:${thread}`,
  /** The tasks that gateway requests of this name are waiting for. */
  awaited: (request: string): string => `${PREFIX}:awaited:${request}`,
  /** When a gateway client last stopped waiting for the task. */
  givenUp: (taskId: string): string => `${PREFIX}:given-up:${taskId}`,
  index: (name: string): string => `${PREFIX}:index:${name}`,
  note: (id: string): string => `${PREFIX}:note:${id}`,
  agent: (version: string): string => `${PREFIX}:agent:${version}`,
  contract: (version: string): string => `${PREFIX}:contract:${version}`,
  catalog: `${PREFIX}:catalog`,
  sources: `${PREFIX}:sources`,
  /** Secrets that replicas share. */
  secret: (name: string): string => `${PREFIX}:secret:${name}`,
  /** A hash of API keys, by the SHA-256 of their secret. */
  apiKeys: `${PREFIX}:api-keys`,
  /** Reservations, written `<units> <call id>` and scored by their time. */
  limit: (bucket: string): string => `${PREFIX}:limit:${bucket}`,
  /** Events that receivers may want to hear of, scored by their time. */
  outbox: `${PREFIX}:outbox`,
  delivery: (id: string): string => `${PREFIX}:delivery:${id}`,
  /** One receiver's pending deliveries, scored by their next attempt. */
  lane: (endpoint: string): string => `${PREFIX}:lane:${endpoint}`,
  /** A hash of what operators have set, by `<switch>:<tool>`. */
  switches: `${PREFIX}:switches`,
  draft: (id: string): string => `${PREFIX}:draft:${id}`,
  day: (date: string): string => `${PREFIX}:day:${date}`,
  replicas: (service: string): string => `${PREFIX}:presence:service:${service}`,
  catalogVersion: `${PREFIX}:catalog-version`,
  presence: (pool: string): string => `${PREFIX}:presence:${pool}`,
};

export const channels = {
  task: (id: string): string => `${PREFIX}:changed:${id}`,
  text: (id: string): string => `${PREFIX}:text:${id}`,
  /** Carries the id of each task that was cancelled or failed, so that work for it can stop. */
  halted: `${PREFIX}:halted`,
};
