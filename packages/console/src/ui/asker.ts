interface Work {
  agent: string | { name: string } | null;
  guarded?: boolean | undefined;
  undoes?: unknown;
  undoesTask?: unknown;
  lateCallbackOf?: unknown;
}

/** The agent that a task or a request comes from, or else the kind of call that it is. An undo says that it is one. */
export function askerOf({ agent, guarded, undoes, undoesTask, lateCallbackOf }: Work): string {
  if (lateCallbackOf) return "Late callback";
  const name = typeof agent === "string" ? agent : agent?.name;
  if (undoes || undoesTask) return name ? `Undo for ${name}` : "Undo";
  return name ?? (guarded ? "Guarded call" : "Direct call");
}
