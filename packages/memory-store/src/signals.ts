import type { OwedJob } from "@rienda/core";
import {
  type Clock,
  type HintPort,
  LATER,
  LATER_MS,
  type Listener,
  type PresencePort,
  type QueuePort,
  type TakenJob,
} from "@rienda/engine/ports";
import { entryOf } from "./data.ts";

export function hintPort(): HintPort {
  const channels = new Map<string, Set<Listener>>();
  return {
    publish(channel, message) {
      for (const listener of channels.get(channel) ?? []) queueMicrotask(() => listener(message));
    },
    subscribe(channel, listener) {
      const listeners = entryOf(channels, channel, new Set()).add(listener);
      return { ready: Promise.resolve(), [Symbol.dispose]: () => listeners.delete(listener) };
    },
    hasListeners: async (channel) => (channels.get(channel)?.size ?? 0) > 0,
  };
}

export function presencePort(clock: Clock): PresencePort {
  const groups = new Map<string, Map<string, number>>();
  return {
    join: async (group, member, forMs) => void entryOf(groups, group, new Map()).set(member, clock.now() + forMs),
    leave: async (group, member) => groups.get(group)?.delete(member) ?? false,
    members: async (group) =>
      [...(groups.get(group) ?? [])].flatMap(([member, until]) => (until > clock.now() ? member : [])),
  };
}

interface Queued {
  job: OwedJob;
  /** By the clock's `elapsed`. */
  startsAt: number;
  running?: Promise<void> | undefined;
}

interface Taker {
  queue: string;
  free: number;
  handle(job: TakenJob): Promise<unknown>;
}

/** No process can die apart from these queues, so no job is ever redelivered. */
export function queuePort(clock: Clock): QueuePort {
  const jobs = new Map<string, Queued>();
  const takers = new Map<Taker, Set<Promise<void>>>();
  /** When each owner last had a job started in each queue. */
  const served = new Map<string, number>();
  let starts = 0;
  let timer: Disposable | undefined;

  const servedAt = ({ job }: Queued): number => served.get(`${job.queue} ${job.owner}`) ?? 0;

  function dispatch(): void {
    timer?.[Symbol.dispose]();
    let next = Number.POSITIVE_INFINITY;
    for (const taker of takers.keys()) {
      while (taker.free > 0) {
        let first: [string, Queued] | undefined;
        for (const [id, queued] of jobs) {
          if (queued.running || queued.job.queue !== taker.queue) continue;
          if (queued.startsAt > clock.elapsed()) next = Math.min(next, queued.startsAt);
          else if (!first || servedAt(queued) < servedAt(first[1])) first = [id, queued];
        }
        if (!first) break;
        start(taker, ...first);
      }
    }
    timer = Number.isFinite(next) ? clock.after(next - clock.elapsed(), dispatch) : undefined;
  }

  function start(taker: Taker, id: string, queued: Queued): void {
    const { queue, owner, notBefore: _notBefore, ...job } = queued.job;
    served.set(`${queue} ${owner}`, ++starts);
    taker.free--;
    const running = Promise.resolve({ ...job, redelivered: false })
      .then(taker.handle)
      .catch(() => {})
      .then((outcome) => {
        taker.free++;
        takers.get(taker)?.delete(running);
        if (outcome === LATER) jobs.set(id, { job: queued.job, startsAt: clock.elapsed() + LATER_MS });
        else jobs.delete(id);
        dispatch();
      });
    queued.running = running;
    takers.get(taker)?.add(running);
  }

  return {
    isListening: true,
    async send(owed, now) {
      for (const job of owed) {
        const startsAt = clock.elapsed() + Math.max(0, job.notBefore - now);
        entryOf(jobs, `${job.queue} ${job.subject} ${job.seq}`, { job, startsAt });
      }
      dispatch();
    },
    consume(queue, concurrency, handle) {
      const [taker, running] = [{ queue, free: concurrency, handle }, new Set<Promise<void>>()];
      takers.set(taker, running);
      dispatch();
      async function close(): Promise<void> {
        takers.delete(taker);
        dispatch();
        await Promise.all(running);
      }
      function lendSlot(): Disposable {
        taker.free--;
        return {
          [Symbol.dispose]() {
            taker.free++;
            dispatch();
          },
        };
      }
      return { ready: Promise.resolve(), hasFreeSlot: () => taker.free > 0, lendSlot, [Symbol.asyncDispose]: close };
    },
    async depth(queue) {
      const now = clock.elapsed();
      const all = [...jobs.values()].filter(({ job }) => job.queue === queue);
      const idle = all.filter(({ running }) => !running);
      const waiting = idle.filter(({ startsAt }) => startsAt <= now);
      const lagSeconds = (now - (waiting[0]?.startsAt ?? now)) / 1000;
      return {
        waiting: waiting.length,
        active: all.length - idle.length,
        delayed: idle.length - waiting.length,
        lagSeconds,
      };
    },
  };
}
