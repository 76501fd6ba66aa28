import { Button, Checkbox, Group, Radio, SimpleGrid, Text, TextInput } from "@mantine/core";
import { useInputState } from "@mantine/hooks";
import type { EffectView, ResolutionRequest } from "@rienda/protocol/api";
import { type ReactNode, useState } from "react";
import { useCaller } from "../api/caller.ts";
import { rienda } from "../api/client.ts";
import { useAction } from "../api/queries.ts";
import { Form } from "../ui/form.tsx";
import { parseJson, span } from "../ui/format.ts";
import { Captioned } from "../ui/layout.tsx";
import { Failure, Notice } from "../ui/states.tsx";
import { StatusTag } from "../ui/tags.tsx";
import { useNow } from "../ui/time.tsx";
import { Fields, Foreign, Rows } from "../ui/values.tsx";
import { Card } from "./card.tsx";

function Resolution({ effect: { id, doubt } }: { effect: EffectView }): ReactNode {
  const [outcome, setOutcome] = useState("");
  const [result, setResult] = useInputState("");
  const [note, setNote] = useInputState("");
  const [retry, setRetry] = useInputState(true);
  const resolve = useAction((body: ResolutionRequest) => rienda().effects.resolve(id, body));
  const quietInMs = Date.parse(doubt?.quietAt ?? "") - useNow();
  const finding: ResolutionRequest =
    outcome === "happened"
      ? { outcome, result: parseJson(result) ?? (result || null) }
      : { outcome: "did_not_happen", retry };
  return (
    <Form onSubmit={() => resolve.mutate({ ...finding, note, doubtId: doubt?.id })}>
      {quietInMs > 0 && <Notice tone="warn" title={`The tool may still be running for another ${span(quietInMs)}.`} />}
      <Radio.Group label="Check the outside system. Did it happen?" value={outcome} onChange={setOutcome}>
        <Group mt={6}>
          <Radio value="happened" label="It happened" data-shortcut="a" />
          <Radio value="did_not_happen" label="It did not happen" />
        </Group>
      </Radio.Group>
      {outcome === "happened" && (
        <TextInput
          label="Result"
          description="Optional text or JSON, which the agent gets as the tool's result."
          value={result}
          onChange={setResult}
        />
      )}
      {outcome === "did_not_happen" && <Checkbox label="Run the call again" checked={retry} onChange={setRetry} />}
      {outcome && (
        <TextInput
          label="Note"
          description="Optional. How you checked, for the ledger."
          maxLength={2000}
          value={note}
          onChange={setNote}
        />
      )}
      <Failure error={resolve.error} />
      <Group>
        <Button type="submit" loading={resolve.isPending} disabled={!outcome}>
          Settle
        </Button>
      </Group>
    </Form>
  );
}

const RERUN: Partial<Record<EffectView["status"], string>> = {
  running: "It is being run again.",
  done: "It was then run again, and is now done.",
};

/** A finding is about one try, and the effect's status about the last, so both are told. */
export function findingOf({ resolution, status }: EffectView): string {
  if (resolution?.outcome !== "did_not_happen") return "it happened.";
  const rerun = RERUN[status];
  return rerun ? `that try did not happen. ${rerun}` : "it did not happen.";
}

function Outcome({ effect }: { effect: EffectView }): ReactNode {
  const { resolution, status } = effect;
  const { name } = useCaller();
  if (!resolution) return <Notice tone="info" title={`This is no longer in doubt: it is ${status}.`} />;
  const who = resolution.by === name ? "You" : `${resolution.by} already`;
  return (
    <Notice tone="info" title={`${who} settled this: ${findingOf(effect)}`}>
      {resolution.note}
    </Notice>
  );
}

export function DoubtCard({ effect }: { effect: EffectView }): ReactNode {
  const { tool, status, doubt, key, approvedBy, tries, effectiveArgs } = effect;
  const isInDoubt = status === "in_doubt";
  const mayResolve = useCaller().may("operator");
  // Keyed by the try, because a finding about one try says nothing about the next.
  const form = mayResolve ? (
    <Resolution key={doubt?.id} effect={effect} />
  ) : (
    <Text size="sm" c="dimmed">
      Settling this takes the operator role.
    </Text>
  );
  const footer = isInDoubt ? form : <Outcome effect={effect} />;
  return (
    <Card request={effect} title={tool} tags={isInDoubt && <StatusTag status={status} />} footer={footer}>
      <SimpleGrid type="container" cols={{ base: 1, "640px": 2 }} spacing="sm">
        <Captioned className="facts" caption="From the ledger">
          <Rows
            rows={[
              ["Why it is in doubt", doubt && <Foreign key="doubt">{doubt.reason}</Foreign>],
              [
                "Key",
                key && (
                  <Foreign key="key" mono>
                    {key}
                  </Foreign>
                ),
              ],
              ["Approved by", approvedBy],
              ["Tries", String(tries)],
              ["Facts", effect.facts !== null && <Fields key="facts" value={effect.facts} />],
              [
                "From the submitter",
                Object.keys(effect.metadata).length > 0 && <Fields key="metadata" value={effect.metadata} />,
              ],
            ]}
          />
        </Captioned>
        <Captioned className="claims" caption="Arguments that it ran with">
          <Fields value={effectiveArgs} />
        </Captioned>
      </SimpleGrid>
    </Card>
  );
}
