import type { ReactNode } from "react";
import { Screen } from "../ui/layout.tsx";
import { TaskDetail } from "./task-detail.tsx";

export function TaskPage({ id }: { id: string }): ReactNode {
  return (
    <Screen title="Task" lead={id}>
      <TaskDetail key={id} id={id} />
    </Screen>
  );
}
