import { setTimeout as delay } from "node:timers/promises";
import { ROOT_CONTEXT, type SpanContext, SpanKind, SpanStatusCode, TraceFlags, trace } from "@opentelemetry/api";
import { NodeSDK } from "@opentelemetry/sdk-node";
import { spansEndedBy } from "./spans.ts";
import type { SpanReference } from "./trace-context.ts";
import type { Tracing } from "./tracing.ts";

/** A dead collector may hold up a shutdown for this long, and no longer. */
const FLUSH_MS = 3000;

function contextOf({ traceId, spanId, sampled }: SpanReference): SpanContext {
  return { traceId, spanId, traceFlags: sampled ? TraceFlags.SAMPLED : TraceFlags.NONE, isRemote: true };
}

export function startExporting(service: string, withContent: boolean, env: NodeJS.ProcessEnv): Tracing {
  // The SDK would send both of these to OTLP unless told otherwise.
  env.OTEL_METRICS_EXPORTER ??= "none";
  env.OTEL_LOGS_EXPORTER ??= "none";
  // The SDK has no way to give a span its ids, other than to generate them for it.
  const next = { traceId: "", spanId: "" };
  const sdk = new NodeSDK({
    serviceName: env.OTEL_SERVICE_NAME ?? `rienda-${service}`,
    idGenerator: { generateTraceId: () => next.traceId, generateSpanId: () => next.spanId },
  });
  sdk.start();
  const tracer = trace.getTracer("rienda");

  return {
    record(transitions) {
      const task = transitions.at(-1)?.after;
      if (!task) return;
      const { traceId, sampled, parentSpanId: callerSpanId } = task.trace;
      for (const finished of spansEndedBy(transitions, withContent)) {
        Object.assign(next, { traceId, spanId: finished.spanId });
        const { parentSpanId } = finished;
        const parent = parentSpanId
          ? trace.setSpanContext(ROOT_CONTEXT, contextOf({ traceId, spanId: parentSpanId, sampled }))
          : ROOT_CONTEXT;
        // Children end before the root does, so each asks the sampler what it will say of the root.
        if (parentSpanId && !callerSpanId && !tracer.startSpan("", {}, ROOT_CONTEXT).isRecording()) return;
        const options = {
          kind: finished.isClient ? SpanKind.CLIENT : SpanKind.INTERNAL,
          startTime: new Date(finished.start),
          attributes: { "rienda.task.id": task.id, ...finished.attributes },
          links: (finished.links ?? []).map((link) => ({ context: contextOf(link) })),
        };
        const span = tracer.startSpan(finished.name, options, parent);
        if (finished.error) span.setStatus({ code: SpanStatusCode.ERROR, message: finished.error });
        span.end(new Date(finished.end));
      }
    },
    async [Symbol.asyncDispose]() {
      await Promise.race([sdk.shutdown().catch(() => {}), delay(FLUSH_MS, undefined, { ref: false })]);
    },
  };
}
