import { DEFAULT_BUDGET } from "@rienda/core";
import { type Agent, versioned } from "@rienda/protocol";

export const AGENT: Agent = versioned({
  ...{ name: "support", description: "", instructions: "Refund what is owed.", model: "openai/mock", fallback: [] },
  ...{ settings: {}, contextWindow: null, tools: ["tool*"], expectCalls: [], budget: DEFAULT_BUDGET },
  ...{ output: null, success: null, memory: "shared", plan: false, askHuman: false, agents: ["support", "helper"] },
});

/** Only ever a sub-agent, so no pause or key that names the agent above it names this one. */
export const HELPER: Agent = { ...AGENT, name: "helper", version: `${AGENT.version}-helper` };
