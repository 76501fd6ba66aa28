import type { JsonObject } from "@rienda/core";
import type { ReactNode } from "react";
import { pretty } from "../ui/format.ts";
import { Foreign, Rows } from "../ui/values.tsx";

export function changedFields(before: JsonObject, after: JsonObject): string[] {
  return Object.keys({ ...before, ...after }).filter((name) => pretty(before[name]) !== pretty(after[name]));
}

export function Difference({ before, after }: { before: JsonObject; after: JsonObject }): ReactNode {
  return (
    <Rows
      rows={changedFields(before, after).map((name) => [
        name,
        <div key={name} className="difference">
          {Object.hasOwn(before, name) && (
            <del data-tone="bad">
              <Foreign mono>{pretty(before[name])}</Foreign>
            </del>
          )}
          {Object.hasOwn(after, name) && (
            <ins data-tone="good">
              <Foreign mono>{pretty(after[name])}</Foreign>
            </ins>
          )}
        </div>,
      ])}
    />
  );
}
