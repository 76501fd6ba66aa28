import { Button, Checkbox, Group, Text, Textarea } from "@mantine/core";
import { useInputState } from "@mantine/hooks";
import type { TaskView } from "@rienda/protocol/api";
import { counted } from "@rienda/protocol/text";
import type { ReactNode } from "react";
import { rienda } from "../api/client.ts";
import { useAction } from "../api/queries.ts";
import { AttachButton, useAttachments } from "../ui/attach-button.tsx";
import { Form } from "../ui/form.tsx";
import { Panel } from "../ui/layout.tsx";
import { Failure } from "../ui/states.tsx";

export function MessageForm({ task }: { task: TaskView }): ReactNode {
  const [text, setText] = useInputState("");
  const [interrupt, setInterrupt] = useInputState(false);
  const attached = useAttachments();
  const send = useAction(
    () => rienda().tasks.sendMessage(task.id, { text, interrupt, attachments: attached.files.map(({ id }) => id) }),
    () => {
      setText("");
      setInterrupt(false);
      attached.setFiles([]);
    },
  );
  const unread = task.unreadMessages.length;
  return (
    <Panel title="Tell the agent">
      <Form onSubmit={() => send.mutate()}>
        <Textarea
          aria-label="Message"
          placeholder="It reads this at its next step."
          autosize
          minRows={2}
          maxRows={10}
          value={text}
          onChange={setText}
        />
        <Checkbox
          size="xs"
          label="Interrupt"
          description="Cancels every call that has not started, a parked one too."
          checked={interrupt}
          onChange={setInterrupt}
        />
        <AttachButton {...attached} />
        <Failure error={send.error} />
        <Group gap="xs">
          <Button type="submit" size="xs" loading={send.isPending} disabled={!text.trim() || attached.upload.isPending}>
            Send message
          </Button>
          {unread > 0 && (
            <Text size="xs" c="dimmed" role="status">
              {counted(unread, "message")} not read yet
            </Text>
          )}
        </Group>
      </Form>
    </Panel>
  );
}
