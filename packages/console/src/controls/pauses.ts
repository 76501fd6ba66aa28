import type { PauseView } from "@rienda/protocol/api";
import type { UseQueryResult } from "@tanstack/react-query";
import type { Page } from "../api/client.ts";
import { useResource } from "../api/queries.ts";

/** One page holds them all, because the API allows no more to be on. */
export function usePauses(): UseQueryResult<Page<PauseView>> {
  return useResource("/pauses?limit=1000", { live: true });
}
