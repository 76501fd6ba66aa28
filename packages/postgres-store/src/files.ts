import type { FilePort, FileReference } from "@rienda/engine/ports/files";
import type { Database } from "./database.ts";

export function filePort(database: Database): FilePort {
  return {
    async addReference({ blob, fileId, referrer }, text, reviewAt) {
      const values = [blob, fileId, referrer, text, Math.ceil(reviewAt)];
      const [row] = await database.query<{ whole: boolean }>("select rienda.hold($1, $2, $3, $4, $5) as whole", values);
      return row?.whole ?? false;
    },
    async reschedule({ fileId, referrer }, reviewAt) {
      const sql = "update rienda.holds set review_at = $3 where file_id = $1 and holder = $2 returning rienda.insist()";
      await database.query(sql, [fileId, referrer, reviewAt && Math.ceil(reviewAt)]);
    },
    async release({ blob, fileId, referrer }) {
      await database.query("select rienda.release($1, $2, $3)", [blob, fileId, referrer]);
    },
    async referrers(fileId, count) {
      const sql = "select holder as referrer, text from rienda.holds where file_id = $1 limit $2";
      const rows = await database.query<{ referrer: string; text: string }>(sql, [fileId, count]);
      return new Map(rows.map(({ referrer, text }) => [referrer, text]));
    },
    due(now, count) {
      const sql = `select blob, file_id as "fileId", holder as referrer from rienda.holds where review_at <= $1 limit $2`;
      return database.query<FileReference>(sql, [Math.floor(now), count]);
    },
    async write(blob, part, bytes) {
      await database.query("select rienda.write_part($1, $2, $3)", [blob, part, bytes]);
    },
    async read(blob, part) {
      const sql = "select bytes from rienda.parts where blob = $1 and part = $2";
      return (await database.query<{ bytes: Buffer }>(sql, [blob, part]))[0]?.bytes;
    },
  };
}
