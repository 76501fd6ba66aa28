import { Button, Group, NativeSelect, Text, TextInput } from "@mantine/core";
import { useDebouncedValue } from "@mantine/hooks";
import type { UseQueryResult } from "@tanstack/react-query";
import { type ReactNode, useState } from "react";
import { useSearchParams } from "wouter";
import { type Page, withQuery } from "../api/client.ts";
import { useResource } from "../api/queries.ts";
import { sentenceCase } from "./format.ts";

const PAGE_SIZE = 25;

interface PagedList<Item> {
  query: UseQueryResult<Page<Item>>;
  filters: Record<string, string | null>;
  isFiltered: boolean;
  pager: ReactNode;
}

/** One page at a time, by cursor, so the cost does not grow with what is stored. Filters live in the address. */
export function usePagedList<Item>(path: string, filterNames: string[]): PagedList<Item> {
  const [params] = useSearchParams();
  const [search] = useDebouncedValue(params.toString(), 200);
  const filters = Object.fromEntries(filterNames.map((name) => [name, new URLSearchParams(search).get(name)]));
  const [trail, setTrail] = useState({ search, cursors: [] as string[] });
  const cursors = trail.search === search ? trail.cursors : [];
  const query = useResource<Page<Item>>(withQuery(path, { ...filters, limit: PAGE_SIZE, cursor: cursors.at(-1) }), {
    live: true,
  });
  const next = query.data?.nextCursor;
  const pager = (next || cursors.length > 0) && (
    <Group justify="flex-end" gap="xs">
      <Text size="sm" c="dimmed">
        Page {cursors.length + 1}
      </Text>
      <Button
        variant="default"
        size="xs"
        disabled={cursors.length === 0}
        onClick={() => setTrail({ search, cursors: cursors.slice(0, -1) })}
      >
        Newer
      </Button>
      <Button
        variant="default"
        size="xs"
        disabled={!next}
        onClick={() => next && setTrail({ search, cursors: [...cursors, next] })}
      >
        Older
      </Button>
    </Group>
  );
  return { query, filters, isFiltered: Object.values(filters).some(Boolean), pager };
}

export function Filter({ name, label, choices }: { name: string; label: string; choices?: string[] }): ReactNode {
  const [params, setParams] = useSearchParams();
  const props = {
    label,
    size: "xs",
    w: { base: 104, sm: 130 },
    value: params.get(name) ?? "",
    onChange({ target: { value } }: { target: { value: string } }): void {
      const changed = new URLSearchParams(params);
      if (value) changed.set(name, value);
      else changed.delete(name);
      setParams(changed, { replace: true });
    },
  };
  if (!choices) return <TextInput {...props} placeholder="Any" autoCapitalize="off" />;
  return (
    <NativeSelect
      {...props}
      data={[{ value: "", label: "Any" }, ...choices.map((value) => ({ value, label: sentenceCase(value) }))]}
    />
  );
}
