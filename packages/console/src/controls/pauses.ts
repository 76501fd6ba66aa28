import type { PauseView } from "@rienda/protocol/api";
import { scopeOf } from "@rienda/protocol/controls";
import type { UseQueryResult } from "@tanstack/react-query";
import type { Page } from "../api/client.ts";
import { useResource } from "../api/queries.ts";

/** Rienda's own pause comes first, so that no other can push it out of sight. */
export function byUrgency(pauses: PauseView[]): PauseView[] {
  return pauses.toSorted((a, b) => Number(Boolean(b.lostHistory)) - Number(Boolean(a.lostHistory)));
}

export function headlineOf(pause: PauseView): string {
  return `${pause.lostHistory ? "Rienda" : pause.by} paused ${scopeOf(pause)}`;
}

/** One page holds them all, because the API allows no more to be on. */
export function usePauses(): UseQueryResult<Page<PauseView>> {
  return useResource("/pauses?limit=1000", { live: true });
}
