import type { ReactNode } from "react";
import { useResource } from "../api/queries.ts";
import { Loading, Notice } from "../ui/states.tsx";
import { ApprovalCard } from "./approval-card.tsx";
import { DoubtCard } from "./doubt-card.tsx";
import { QuestionCard } from "./question-card.tsx";
import { isOpen, pathOf, type Request, type Wait } from "./requests.ts";

/** While `isListed`, the inbox's list keeps it current. Otherwise it reads itself, to learn how it ended. */
export function RequestCard({ wait, isListed = false }: { wait: Wait; isListed?: boolean }): ReactNode {
  const { data, error } = useResource<Request>(pathOf(wait), { enabled: !isListed, live: isOpen });
  if (!data) {
    return error ? (
      <Notice tone="warn" title={`This waits on ${wait.id}, which this key could not read.`}>
        {error.message}
      </Notice>
    ) : (
      <Loading />
    );
  }
  if ("decisions" in data) return <ApprovalCard approval={data} />;
  return "question" in data ? <QuestionCard question={data} /> : <DoubtCard effect={data} />;
}
