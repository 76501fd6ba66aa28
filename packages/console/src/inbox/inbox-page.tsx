import { Button, Kbd, Text } from "@mantine/core";
import { CircleCheck } from "lucide-react";
import { type ReactNode, useState } from "react";
import { Screen } from "../ui/layout.tsx";
import { Empty, Loaded } from "../ui/states.tsx";
import { RequestCard } from "./request-card.tsx";
import { MAX_PAGE_SIZE, PAGE_SIZE, useKept, useOpenRequests } from "./requests.ts";
import { useShortcuts } from "./shortcuts.ts";

export function InboxPage(): ReactNode {
  const [limit, setLimit] = useState(PAGE_SIZE);
  const inbox = useOpenRequests(limit);
  const { open = [], hasMore } = inbox.data ?? {};
  const { kept, clear } = useKept(open);
  const listed = new Set(open.map(({ id }) => id));
  useShortcuts();

  const actions = (
    <>
      <Text size="xs" c="dimmed" visibleFrom="md" pb={4}>
        <Kbd>J</Kbd> <Kbd>K</Kbd> move · <Kbd>A</Kbd> <Kbd>Enter</Kbd> approve · <Kbd>R</Kbd> reject · <Kbd>E</Kbd> edit
      </Text>
      <Button variant="default" size="xs" disabled={kept.length <= open.length} onClick={clear}>
        Clear settled
      </Button>
    </>
  );
  return (
    <Screen
      title="Inbox"
      lead={<span role="status">{inbox.data && `${open.length}${hasMore ? "+" : ""} waiting for a person`}</span>}
      actions={actions}
    >
      <Loaded query={inbox}>
        {() =>
          kept.length === 0 ? (
            <Empty icon={CircleCheck} title="Nothing needs you">
              Calls that need approval, agents' questions and effects in doubt appear here as they arise.
            </Empty>
          ) : (
            kept.map((wait) => <RequestCard key={wait.id} wait={wait} isListed={listed.has(wait.id)} />)
          )
        }
      </Loaded>
      {hasMore && limit < MAX_PAGE_SIZE && (
        <Button
          variant="default"
          loading={inbox.isPlaceholderData}
          onClick={() => setLimit(Math.min(limit * 2, MAX_PAGE_SIZE))}
        >
          Show older requests
        </Button>
      )}
    </Screen>
  );
}
