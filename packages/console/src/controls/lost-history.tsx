import { Group, List, Spoiler, Stack, Text } from "@mantine/core";
import type { LostHistory } from "@rienda/protocol";
import type { LossView } from "@rienda/protocol/api";
import { IF_ONLY_DOWN, stepsAfterLoss, whatWasSeen } from "@rienda/protocol/loss-words";
import { counted } from "@rienda/protocol/text";
import type { ReactNode } from "react";
import type { Page } from "../api/client.ts";
import { useResource } from "../api/queries.ts";
import { Panel, TaskLink } from "../ui/layout.tsx";
import { Loaded } from "../ui/states.tsx";
import { Time } from "../ui/time.tsx";
import { Foreign } from "../ui/values.tsx";

/** Five lines of links. */
const FOLDED_HEIGHT = 100;

/** What was seen, from when the record may be incomplete, and how many tasks were open. */
export function LossSummary({ lost }: { lost: LostHistory }): ReactNode {
  const { since, openTaskCount } = lost;
  return (
    <>
      {whatWasSeen(lost)}{" "}
      {since ? (
        <>
          Its record may be incomplete from <Time at={since} /> on.
        </>
      ) : (
        "Any part of its record may be missing."
      )}{" "}
      {counted(openTaskCount, "task")} {openTaskCount === 1 ? "was" : "were"} open.
    </>
  );
}

function OpenTasks({ lost: { openTasks, openTaskCount } }: { lost: LostHistory }): ReactNode {
  if (openTasks.length === 0) return null;
  return (
    <Spoiler maxHeight={FOLDED_HEIGHT} showLabel="Show all open tasks" hideLabel="Show fewer" fz="sm">
      <Group gap="0 1rem" fz="sm" role="group" aria-label="Tasks that were open">
        {openTasks.map((id) => (
          <TaskLink key={id} id={id} />
        ))}
        {openTaskCount > openTasks.length && `and ${openTaskCount - openTasks.length} more`}
      </Group>
    </Spoiler>
  );
}

/** Under the pause that a loss put on. */
export function WhatToDo({ lost }: { lost: LostHistory }): ReactNode {
  return (
    <>
      <OpenTasks lost={lost} />
      <Text size="sm" fw={600}>
        What to do
      </Text>
      <List type="ordered" size="sm" spacing={4} pr="md">
        {stepsAfterLoss(lost).map((step) => (
          <List.Item key={step}>{step}</List.Item>
        ))}
      </List>
      {lost.mayBeNothing && <Text size="sm">{IF_ONLY_DOWN}</Text>}
    </>
  );
}

/** The losses whose pause is over. Their open tasks are where the doubts arise. */
export function PastLosses(): ReactNode {
  return (
    <Loaded query={useResource<Page<LossView>>("/store/losses", { live: true })}>
      {({ data }) =>
        data.some(({ ended }) => ended) && (
          <Panel title="Lost history">
            {data.map(
              ({ ended, ...loss }) =>
                ended && (
                  <Stack key={loss.id} gap="xs" component="article">
                    <Text size="sm">
                      <strong>
                        <Foreign>{`${ended.by} ended the pause${ended.nothingLost ? ", saying that nothing was lost," : ""}`}</Foreign>
                      </strong>{" "}
                      on <Time at={ended.at} />
                      <br />
                      <LossSummary lost={loss} />
                    </Text>
                    {!ended.nothingLost && <OpenTasks lost={loss} />}
                  </Stack>
                ),
            )}
          </Panel>
        )
      }
    </Loaded>
  );
}
