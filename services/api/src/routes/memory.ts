import type { Note } from "@rienda/core";
import { namesOf, owns } from "@rienda/core";
import type { Page } from "@rienda/engine";
import { hasRole, iso } from "@rienda/protocol";
import { type NoteView, noteSchema, pageOf } from "@rienda/protocol/api";
import { z } from "zod";
import { notFound, problem } from "../http/problems.ts";
import { type Handling, pageQuery, type Route, route } from "../http/route.ts";
import { mergedPages } from "../http/search.ts";

const filters = z.object({
  memoryScope: z.string().optional(),
  agent: z.string().optional(),
  owner: z.string().optional(),
});
const erased = z.object({ erased: z.int() });

function noteView({
  format: _format,
  metadata: _metadata,
  isScopeOfThread: _kind,
  createdAt,
  ...note
}: Note): NoteView {
  return { ...note, createdAt: iso(createdAt) };
}

async function findNotes(
  { api, caller, query }: Handling<z.output<typeof filters>, unknown>,
  page: z.output<typeof pageQuery>,
): Promise<Page<Note>> {
  const { memoryScope, agent, owner } = query;
  const { limit, cursor } = page;
  const owners = owner !== undefined || hasRole(caller) ? [owner] : namesOf(caller);
  const visible = (note: Note): boolean => owns(caller, note);
  const pages = owners.map((one) =>
    api.store.records.list("notes", { limit, cursor, where: { memoryScope, owner: one, agent }, visible }),
  );
  return mergedPages(await Promise.all(pages), { order: "newest", limit });
}

export const memoryRoutes: Route[] = [
  route(
    {
      method: "get",
      path: "/v1/memory",
      operationId: "listNotes",
      summary: "List the notes in agents' memory, newest first",
      roles: ["submitter"],
      query: pageQuery.extend(filters.shape),
      response: pageOf(noteSchema),
    },
    async (handling) => {
      const { data, nextCursor } = await findNotes(handling, handling.query);
      return { data: data.map(noteView), nextCursor };
    },
  ),

  route(
    {
      method: "delete",
      path: "/v1/memory",
      operationId: "eraseNotes",
      summary: "Erase every note that matches",
      roles: ["submitter"],
      query: filters.strict(),
      response: erased,
    },
    async (handling) => {
      if (Object.keys(handling.query).length === 0)
        throw problem("invalid_request", "No filter says which notes to erase.", "Give memoryScope, agent or owner.");
      let count = 0;
      let cursor: string | undefined;
      do {
        const page = await findNotes(handling, { limit: 500, cursor });
        await handling.api.store.records.eraseNotes(page.data);
        count += page.data.length;
        cursor = page.nextCursor ?? undefined;
      } while (cursor);
      return { erased: count };
    },
  ),

  route(
    {
      method: "delete",
      path: "/v1/memory/{id}",
      operationId: "eraseNote",
      summary: "Erase one note",
      roles: ["submitter"],
      response: erased,
    },
    async ({ api, caller, id }) => {
      const note = await api.store.records.get("notes", id);
      if (!note || !owns(caller, note)) throw notFound("note", id, "GET /v1/memory lists them.");
      await api.store.records.eraseNotes([note]);
      return { erased: 1 };
    },
  ),
];
