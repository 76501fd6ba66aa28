import { connect } from "../connection.ts";
import { type JsonOption, shortTime, showPage } from "../terminal/listing.ts";

export async function list(options: JsonOption): Promise<void> {
  showPage({ data: await connect().losses.all(), nextCursor: null }, options, "No loss of history is recorded.", {
    PAUSE: ({ id }) => id,
    NOTICED: ({ noticedAt }) => shortTime(noticedAt),
    SIGNS: ({ signs }) => signs.join(", "),
    "INCOMPLETE FROM": ({ since }) => (since ? shortTime(since) : "any time"),
    "OPEN TASKS": ({ openTaskCount }) => openTaskCount,
    "ENDED BY": ({ ended }) => (ended ? ended.by + (ended.nothingLost ? " (nothing lost)" : "") : "still on"),
  });
}
