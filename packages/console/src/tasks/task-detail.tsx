import { Grid, Group, Stack, Text } from "@mantine/core";
import type { EventView } from "@rienda/protocol";
import type { TaskView } from "@rienda/protocol/api";
import type { ReactNode } from "react";
import { useCaller } from "../api/caller.ts";
import { hasCard, useKept } from "../inbox/requests.ts";
import { TaskRequests } from "../inbox/task-requests.tsx";
import { askerOf } from "../ui/asker.ts";
import { sentenceCase } from "../ui/format.ts";
import { EffectLink, Panel, TaskLink } from "../ui/layout.tsx";
import { Loaded } from "../ui/states.tsx";
import { StatusTag, Tag } from "../ui/tags.tsx";
import { Time } from "../ui/time.tsx";
import { NotSent } from "../ui/unsent.tsx";
import { Fields, Foreign, mono, Rows } from "../ui/values.tsx";
import { BudgetBars } from "./budget.tsx";
import { Holds } from "./holds.tsx";
import { isUnfinished, useLiveTask } from "./live-task.ts";
import { MessageForm } from "./message-form.tsx";
import { isResumable, Resume } from "./resume.tsx";
import { TaskActions, useMaySteer } from "./task-actions.tsx";
import { TaskDocuments } from "./task-documents.tsx";
import { TaskEffects } from "./task-effects.tsx";
import { TaskResult } from "./task-result.tsx";
import { Timeline } from "./timeline.tsx";
import { Subtasks } from "./tree.tsx";
import { Undoing } from "./undoing.tsx";

const PLAN_TONES = { pending: "neutral", in_progress: "info", done: "good" } as const;

function Particulars({ task, hasChildren }: { task: TaskView; hasChildren: boolean }): ReactNode {
  const mayTell = useMaySteer(task) && isUnfinished(task) && task.agent !== null;
  const mayList = useCaller().may("submitter", "auditor");
  const { id, plan, input, agent, owner, createdAt, finishedAt, threadId, seed, metadata, traceId } = task;
  return (
    <Stack>
      {plan && (
        <Panel title="Plan">
          {Array.from(plan.entries(), ([place, { title, status }]) => (
            <Group key={place} justify="space-between" wrap="nowrap" gap="xs">
              <Text size="sm">
                <Foreign>{title}</Foreign>
              </Text>
              <Tag tone={PLAN_TONES[status]}>{sentenceCase(status)}</Tag>
            </Group>
          ))}
        </Panel>
      )}
      {hasChildren && mayList && (
        <Panel title="Sub-agents">
          <Subtasks parent={task} />
        </Panel>
      )}
      <TaskEffects taskId={id} />
      {mayTell && <MessageForm task={task} />}
      <BudgetBars task={task} />
      <Panel title="Details">
        <Rows
          rows={[
            ["Task", mono(id)],
            ["Version", mono(agent?.version)],
            ["Owner", owner],
            ["Steered by", task.steeredBy.join(", ") || null],
            ["Started by", task.parentId && <TaskLink key="parent" id={task.parentId} />],
            ["Takes back", task.undoes && <EffectLink key="undoes" id={task.undoes.effectId} />],
            ["Contradicts", task.lateCallbackOf && <EffectLink key="late" id={task.lateCallbackOf} />],
            ["Created", <Time key="created" at={createdAt} />],
            ["Finished", finishedAt && <Time key="finished" at={finishedAt} />],
            ["Thread", threadId && <Foreign key="thread">{threadId}</Foreign>],
            ["Seed", seed?.toString()],
            ["Trace", mono(traceId)],
            ["Metadata", Object.keys(metadata).length > 0 && <Fields key="metadata" value={metadata} />],
          ]}
        />
      </Panel>
      <Panel title="Input">
        <Fields value={input} />
      </Panel>
    </Stack>
  );
}

function isWorking({ status, warnings }: TaskView): boolean {
  return (status === "queued" || status === "running") && !warnings.some(({ code }) => code === "no_worker");
}

function Body({ task, events, text }: { task: TaskView; events: EventView[]; text: string }): ReactNode {
  const kept = useKept(task.waitingOn.filter(hasCard));
  const mayResume = useMaySteer(task) && isResumable(task);
  return (
    <>
      <Group justify="space-between" gap="xs">
        <Group gap="xs" role="status">
          <Text fw={600} size="lg">
            {askerOf(task)}
          </Text>
          <StatusTag status={task.status} />
        </Group>
        <TaskActions task={task} />
      </Group>
      <Grid>
        <Grid.Col span={{ base: 12, md: 8 }} miw={0}>
          <Stack>
            {!isUnfinished(task) && (
              <NotSent
                form={`${task.id} message`}
                title="The task ended before your message was sent"
                arrived={events.map((event) => (event.type === "message.received" ? event.data.text : null))}
              />
            )}
            <TaskResult task={task} />
            <Undoing task={task} events={events} />
            <Holds task={task} />
            {mayResume && <Resume key={task.finishedAt} task={task} />}
            <TaskRequests waits={kept} />
            {task.attachments.length > 0 && (
              <Panel title="Attachments">
                <TaskDocuments taskId={task.id} files={task.attachments} />
              </Panel>
            )}
            <Timeline events={events} text={text} isWorking={isWorking(task)} />
          </Stack>
        </Grid.Col>
        <Grid.Col span={{ base: 12, md: 4 }} miw={0}>
          <Particulars task={task} hasChildren={events.some(({ type }) => type === "child.started")} />
        </Grid.Col>
      </Grid>
    </>
  );
}

/** One task as it runs, with whatever it waits on ready to be decided. Key it by `id`. */
export function TaskDetail({ id }: { id: string }): ReactNode {
  const { task, ...live } = useLiveTask(id);
  return <Loaded query={task}>{(view) => <Body task={view} {...live} />}</Loaded>;
}
