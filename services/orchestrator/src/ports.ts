import type { Store } from "@rienda/store";

/** What a turn needs of the store. `rienda eval` gives it one that lives in memory. */
export interface TurnStore {
  tasks: Pick<Store["tasks"], "read" | "journal" | "execute">;
  catalog: Pick<Store["catalog"], "agent" | "tools">;
  memory: Pick<Store["memory"], "visibleTo">;
  liveText: Pick<Store["liveText"], "isFollowed" | "publish">;
}
