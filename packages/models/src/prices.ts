import { STAND_IN_MODEL } from "@rienda/core";
import type { PricePort, Tariff, Tokens } from "@rienda/engine/ports";
import { type Price, type Provider, parseModelName, RiendaError } from "@rienda/protocol";

/** An unknown price is not zero. This is about what a mid-range hosted model costs. */
const GUESS: Price = { input: 3, output: 15 };

/** Behind any other endpoint, a well-known name says nothing about the price. */
const PRICE_LISTS: Partial<Record<Provider, string>> = {
  anthropic: "anthropic",
  openai: "openai",
  google: "google",
  azure: "azure",
  bedrock: "aws",
  vertex: "google",
};

function costAt(price: Price): Tariff["cost"] {
  return ({ inputTokens, outputTokens, cacheReadTokens = 0, cacheWriteTokens = 0 }) =>
    ((inputTokens - cacheReadTokens - cacheWriteTokens) * price.input +
      cacheReadTokens * (price.cacheRead ?? price.input) +
      cacheWriteTokens * (price.cacheWrite ?? price.input) +
      outputTokens * price.output) /
    1e6;
}

/** What models cost: the project's `prices` first, then the price library. */
export class Prices implements PricePort {
  readonly #configured: Readonly<Record<string, Price>>;
  readonly #tariffs = new Map<string, Tariff>();

  constructor(configured: Readonly<Record<string, Price>>) {
    this.#configured = { [STAND_IN_MODEL]: { input: 0, output: 0 }, ...configured };
  }

  async tariff(model: string): Promise<Tariff> {
    let tariff = this.#tariffs.get(model);
    if (!tariff) {
      const listed = await listedTariff(model);
      const price = this.#configured[model];
      tariff = price
        ? { isKnown: true, contextWindow: listed?.contextWindow, cost: costAt(price) }
        : (listed ?? { isKnown: false, contextWindow: undefined, cost: costAt(GUESS) });
      this.#tariffs.set(model, tariff);
    }
    return tariff;
  }

  async objectionToCap(models: readonly string[], quota?: string): Promise<RiendaError | undefined> {
    for (const model of models) {
      if ((await this.tariff(model)).isKnown) continue;
      const cap = quota === undefined ? "budget" : `quota ${quota}`;
      return new RiendaError(
        "unpriced_model",
        `The ${cap} caps costUsd, but the price of ${model} is not known.`,
        `Add it to \`prices\` in rienda.yaml, or take costUsd out of the ${cap}.`,
      );
    }
    return undefined;
  }
}

async function listedTariff(model: string): Promise<Tariff | undefined> {
  const { provider, id = "" } = parseModelName(model) ?? {};
  const providerId = provider && PRICE_LISTS[provider];
  if (!providerId) return undefined;
  const { calcPrice } = await import("@pydantic/genai-prices");
  const priceOf = (tokens: Tokens): ReturnType<typeof calcPrice> =>
    calcPrice(
      {
        input_tokens: tokens.inputTokens,
        output_tokens: tokens.outputTokens,
        cache_read_tokens: tokens.cacheReadTokens ?? 0,
        cache_write_tokens: tokens.cacheWriteTokens ?? 0,
      },
      id,
      { providerId },
    );
  const sample = priceOf({ inputTokens: 1000, outputTokens: 1000 });
  if (!sample) return undefined;
  return {
    isKnown: true,
    contextWindow: sample.model.context_window,
    cost: (tokens) => priceOf(tokens)?.total_price ?? costAt(GUESS)(tokens),
  };
}
