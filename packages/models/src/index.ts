export type { ModelFailure } from "./failures.ts";
export { type ModelReply, type ModelRequest, Models } from "./models.ts";
export { Prices, type Tariff, type Tokens } from "./prices.ts";
