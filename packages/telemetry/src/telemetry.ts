import type { Transition } from "@rienda/core";

/** What is true of the whole installation now. */
export interface Levels {
  pendingApprovals: number;
  oldestApprovalSeconds: number;
  effectsInDoubt: number;
  queues: { name: string; waiting: number; active: number; delayed: number; lagSeconds: number }[];
  pools: { name: string; tools: number; hasWorker: boolean }[];
}

export interface Telemetry extends AsyncDisposable {
  record(transitions: readonly Transition[]): void;
  /** Prompts are not journalled, so the one behind a task's next model call is lent here until its commit. */
  lendPrompt(taskId: string, prompt: unknown): Disposable | undefined;
  countDelivery(target: string, outcome: "delivered" | "retried" | "given_up"): void;
  /** `read` is called at each collection. */
  watchLevels(read: () => Promise<Levels | undefined>): void;
}

export interface TelemetryOptions {
  service: string;
  /** Whether spans carry tools' arguments and results, and prompts and replies. */
  withContent: boolean;
  withPrompts: boolean;
}

const OFF: Telemetry = {
  record: () => {},
  lendPrompt: () => undefined,
  countDelivery: () => {},
  watchLevels: () => {},
  [Symbol.asyncDispose]: async () => {},
};

/** The OpenTelemetry SDK is not even loaded until an endpoint or an exporter is set. */
export async function startTelemetry(options: TelemetryOptions, env: NodeJS.ProcessEnv): Promise<Telemetry> {
  const exporterOf = (signal: string): string =>
    env[`OTEL_${signal}_EXPORTER`]?.trim() ||
    (env.OTEL_EXPORTER_OTLP_ENDPOINT || env[`OTEL_EXPORTER_OTLP_${signal}_ENDPOINT`] ? "otlp" : "none");
  const [traces, metrics] = [exporterOf("TRACES"), exporterOf("METRICS")];
  if ((traces === "none" && metrics === "none") || env.OTEL_SDK_DISABLED?.toLowerCase() === "true") return OFF;
  // The SDK would send every signal that is not mentioned to OTLP.
  Object.assign(env, { OTEL_TRACES_EXPORTER: traces, OTEL_METRICS_EXPORTER: metrics, OTEL_LOGS_EXPORTER: "none" });
  const { startExporting } = await import("./exporting.ts");
  return startExporting(options, env);
}
