import { Button, Group, Stack, Text } from "@mantine/core";
import { useDisclosure } from "@mantine/hooks";
import type { PauseView } from "@rienda/protocol/api";
import { scopeOf } from "@rienda/protocol/controls";
import type { ReactNode } from "react";
import { useCaller } from "../api/caller.ts";
import { rienda } from "../api/client.ts";
import { useAction } from "../api/queries.ts";
import { Confirmation } from "../ui/confirmation.tsx";
import { Panel, Screen } from "../ui/layout.tsx";
import { Failure, Loaded, Notice } from "../ui/states.tsx";
import { Time } from "../ui/time.tsx";
import { Foreign } from "../ui/values.tsx";
import { usePauses } from "./pauses.ts";
import { Quotas } from "./quotas.tsx";
import { Triggers } from "./triggers.tsx";

function PauseRow({ pause }: { pause: PauseView }): ReactNode {
  const [isAsking, { open, close }] = useDisclosure();
  const end = useAction(() => rienda().pauses.end(pause.id));
  return (
    <Stack gap="xs" component="article">
      <Group justify="space-between" wrap="nowrap" align="flex-start">
        <Text size="sm" miw={0}>
          <strong>
            <Foreign>{`${pause.by} paused ${scopeOf(pause)}`}</Foreign>
          </strong>{" "}
          on <Time at={pause.createdAt} />
          <br />
          <Foreign>{pause.reason}</Foreign>
        </Text>
        {useCaller().may("operator") && (
          <Button variant="default" size="xs" flex="none" onClick={open}>
            End
          </Button>
        )}
      </Group>
      {pause.warnings.map((warning) => (
        <Notice key={warning} tone="warn" title={warning} />
      ))}
      {isAsking && (
        <Confirmation
          question="The calls that it holds will be judged again, and run."
          action="End this pause"
          isPending={end.isPending}
          onConfirm={() => end.mutate()}
          onCancel={close}
        />
      )}
      <Failure error={end.error} />
    </Stack>
  );
}

export function ControlsPage(): ReactNode {
  return (
    <Screen title="Controls" lead="What holds work back, and what starts it">
      <Panel title="Pauses">
        <Loaded query={usePauses()}>
          {({ data }) =>
            data.length > 0 ? (
              data.map((pause) => <PauseRow key={pause.id} pause={pause} />)
            ) : (
              <Text size="sm" c="dimmed">
                No pause is on. An operator can start one with Pause, at the top of any page.
              </Text>
            )
          }
        </Loaded>
      </Panel>
      <Quotas />
      {useCaller().may("auditor") && <Triggers />}
    </Screen>
  );
}
