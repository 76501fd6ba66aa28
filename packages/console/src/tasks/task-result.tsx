import { List } from "@mantine/core";
import type { TaskView } from "@rienda/core/api";
import type { ReactNode } from "react";
import { sentenceCase } from "../ui/format.ts";
import { Captioned, Panel } from "../ui/layout.tsx";
import { Notice } from "../ui/states.tsx";
import { Fields, Foreign } from "../ui/values.tsx";

function Points({ caption, points }: { caption: string; points: string[] }): ReactNode {
  if (points.length === 0) return null;
  return (
    <Captioned caption={caption}>
      <List size="sm" spacing={2}>
        {Array.from(points.entries(), ([place, point]) => (
          <li key={place}>
            <Foreign>{point}</Foreign>
          </li>
        ))}
      </List>
    </Captioned>
  );
}

export function TaskResult({
  task: { status, error, warnings, output, evidence, limitations },
}: {
  task: TaskView;
}): ReactNode {
  return (
    <>
      {error && (
        <Notice tone="bad" title={sentenceCase(error.code)}>
          {error.message}
        </Notice>
      )}
      {warnings.map(({ code, message }) => (
        <Notice key={code + message} tone="warn" title={sentenceCase(code)}>
          {message}
        </Notice>
      ))}
      {status === "succeeded" && (
        <Panel title="Output">
          {typeof output === "string" ? <Foreign>{output}</Foreign> : <Fields value={output} />}
          <Points caption="Evidence" points={evidence} />
          <Points caption="Limitations" points={limitations} />
        </Panel>
      )}
    </>
  );
}
