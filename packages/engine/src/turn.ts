// A separate entry point, because the turn's rules load CEL and JSON Schema, which the other services do not need.
export { Situations, type TurnSettings } from "./turn/situations.ts";
export { handleTurn, type Orchestrator } from "./turn/turn.ts";
