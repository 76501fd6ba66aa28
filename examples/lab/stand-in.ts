import type { Conversation, StandInReply } from "rienda";

// Simple rules in place of a language model: check, add, and report what was observed.
export default function standIn({ messages: [objective = ""], calls }: Conversation): StandInReply {
  const status = calls.find(({ tool }) => tool === "status");
  if (!status) return { calls: [{ tool: "status", args: {} }] };

  const sum = calls.find(({ tool }) => tool === "sum");
  const [left = 7, right = 5] = objective.match(/-?\d+(\.\d+)?/g)?.map(Number) ?? [];
  if (!sum) return { calls: [{ tool: "sum", args: { left, right } }] };

  const answer = {
    output: { healthy: Object(status.observation).healthy === true, sum: sum.observation },
    evidence: [status, sum].map(({ tool, observation }) => `${tool} observed ${JSON.stringify(observation)}`),
    limitations: ["The status was read once.", "The replies came from a stand-in, not a language model."],
  };
  return { calls: [{ tool: "finish", args: answer }] };
}
