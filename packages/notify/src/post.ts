import type { DeliveryAttempt } from "@rienda/core";

interface Post {
  headers: Record<string, string>;
  body: string;
  timeoutMs: number;
  readsAnswer?: boolean;
}

/** One POST to a configured URL. A redirect is a failure, never followed, and no error quotes the URL. */
export async function postOnce(
  url: string,
  { headers, body, timeoutMs, readsAnswer }: Post,
): Promise<DeliveryAttempt & { text: string }> {
  try {
    const response = await fetch(url, {
      method: "POST",
      headers,
      body,
      redirect: "manual",
      signal: AbortSignal.timeout(timeoutMs),
    });
    const { ok, status } = response;
    const text = readsAnswer ? await response.text() : ((await response.body?.cancel()) ?? "");
    const error = ok
      ? null
      : `The receiver answered ${status}${status < 400 ? ", and redirects are not followed" : ""}.`;
    return { status, error, text, retryAfterMs: Number(response.headers.get("retry-after")) * 1000 || undefined };
  } catch (error) {
    const { name, cause } = error as Error;
    const reason =
      name === "TimeoutError"
        ? "did not answer in time"
        : `could not be reached (${Object(cause).code ?? "no connection"})`;
    return { status: null, error: `The receiver ${reason}.`, text: "" };
  }
}
