import { type Duty, storeTime, TaskDeleted } from "@rienda/engine";
import type { Schedule, Trigger } from "@rienda/project";
import { digest, iso, messageOf } from "@rienda/protocol";
import type { Api } from "../context.ts";
import { fire, scheduledInput, unfinishedTaskOf } from "./firing.ts";

const TICK_MS = 200;
const RETRY_MS = 5000;
/** A long wait is cut into these, since this machine may have slept, or the store's clock may have been set. */
const LONGEST_QUIET_MS = 5000;

/** Fires the project's schedules. Every replica does, and each time still starts one task. */
export function scheduler(api: Api): Duty {
  // A reload makes new triggers, so each is then looked at again.
  const quietUntil = new WeakMap<Trigger, number>();
  // This machine's clock only measures waits. The store's says what time it is.
  const { clock } = api.store;

  async function attend(trigger: Trigger): Promise<void> {
    const { schedule } = trigger;
    const startedAt = clock.elapsed();
    if (!schedule || startedAt < (quietUntil.get(trigger) ?? 0)) return;
    try {
      const now = await catchUp(api, trigger, schedule);
      const untilNextMs = (schedule.after(now) ?? Number.POSITIVE_INFINITY) - now;
      quietUntil.set(trigger, startedAt + Math.min(untilNextMs, LONGEST_QUIET_MS));
    } catch (error) {
      const isAway = api.store.adapter.isUnavailable(error);
      quietUntil.set(trigger, startedAt + (isAway ? TICK_MS : RETRY_MS));
      if (!isAway)
        api.log.error(
          { trigger: trigger.name, reason: messageOf(error) },
          "A schedule did not fire; it will be tried again.",
        );
    }
  }

  return {
    name: "schedules",
    everyMs: TICK_MS,
    runOnce: async () => void (await Promise.all(api.project.triggers.values().map(attend))),
  };
}

/**
 * Gives the store's time, up to which it has dealt with the schedule. A time is marked as done only after its task is
 * stored, so a crash between the two fires it again, to no effect.
 */
async function catchUp(api: Api, trigger: Trigger, schedule: Schedule): Promise<number> {
  const { name, cron, timeZone, overlap = "skip" } = trigger;
  const { schedules, tasks } = api.store;
  const times = digest([cron, timeZone ?? "UTC"]);
  const { through, now } = await schedules.position(name, times, () => storeTime(api.store.adapter));
  const time = schedule.newest(through, now);
  if (time === undefined) return now;

  const earlier = overlap === "skip" ? await unfinishedTaskOf(api, trigger) : undefined;
  const unfinished = await schedules.agreeOn(name, time, earlier?.id ?? null);
  if (unfinished) await tasks.execute(unfinished, { type: "skip", trigger: name, time: iso(time) });
  else await fire(api, trigger, time, scheduledInput(trigger, time), { dueAt: time }).catch(TaskDeleted.taskIdIn);
  await schedules.markDone(name, times, time);
  return now;
}
