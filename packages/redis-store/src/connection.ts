import type { Log, WhenAway } from "@rienda/engine/ports";
import { Redis, type RedisOptions } from "ioredis";
import { optionsFor } from "./topology.ts";

const BY_MODE: Record<WhenAway, RedisOptions> = {
  wait: { maxRetriesPerRequest: null },
  fail: {
    maxRetriesPerRequest: 0,
    enableOfflineQueue: false,
    // The client has been told that the request failed, so it must not take effect later.
    autoResendUnfulfilledCommands: false,
    commandTimeout: 5000,
  },
};

export function connect(url: string, whenAway: WhenAway, log?: Log): Redis {
  const redis = new Redis({
    ...optionsFor(url),
    ...BY_MODE[whenAway],
    keepAlive: 5000,
    retryStrategy: (attempt) => Math.min(attempt * 50, 500),
    sentinelRetryStrategy: (attempt) => Math.min(attempt * 50, 500),
    // This node is no longer the primary. The command did nothing there, so it is safe to send again.
    reconnectOnError: (error) => (/^(READONLY|MOVED) /.test(error.message) ? 2 : false),
  } as Omit<RedisOptions, "replyMapping">);
  // Not 0, because BullMQ adds to this number.
  redis.setMaxListeners(Number.POSITIVE_INFINITY);

  let reported: string | undefined;
  redis.on("error", (error: Error) => {
    const reason = error.message || String((error as NodeJS.ErrnoException).code);
    if (reason !== reported) log?.warn({ reason }, "Redis cannot be reached; check REDIS_URL if this lasts. Retrying.");
    reported = reason;
  });
  redis.on("ready", () => {
    if (reported) log?.info({}, "Redis is back.");
    reported = undefined;
  });
  dropWhenSilent(redis);
  return redis;
}

const SILENT_SECONDS = 5;

/**
 * A frozen server or a broken route closes nothing, and TCP takes many minutes to give up on it.
 * Beats are counted instead of time, so that a process that was frozen itself does not blame Redis.
 */
function dropWhenSilent(redis: Redis): void {
  let bytesRead = 0;
  let silentBeats = 0;
  const heartbeat = setInterval(() => {
    const { status, stream } = redis;
    const isOpen = status === "ready" || status === "connect";
    silentBeats = isOpen && stream.bytesRead === bytesRead ? silentBeats + 1 : 0;
    bytesRead = isOpen ? stream.bytesRead : 0;
    if (silentBeats === 1 && status === "ready") redis.ping().catch(() => {});
    if (silentBeats > SILENT_SECONDS) {
      silentBeats = 0;
      stream.destroy(new Error(`It has not answered for ${SILENT_SECONDS} seconds.`));
    }
  }, 1000).unref();
  redis.once("end", () => clearInterval(heartbeat));
}

export async function untilConnected(redis: Redis): Promise<void> {
  if (redis.status !== "ready") await new Promise((resolve) => redis.once("ready", resolve));
}

const PASSING_REFUSAL = /\b(LOADING|READONLY|MASTERDOWN|CLUSTERDOWN|TRYAGAIN|MOVED|ASK|BUSY|MISCONF|NOREPLICAS|OOM)\b/;
const LOST_CONNECTION = /Stream isn't writeable|Connection is closed|Command timed out|max retries per request|aborted/;

/** Whether an error means that Redis is away or refusing for now, rather than that the command was wrong. */
export function isUnavailable(error: unknown): boolean {
  if (!(error instanceof Error)) return false;
  return (error.name === "ReplyError" ? PASSING_REFUSAL : LOST_CONNECTION).test(error.message);
}
