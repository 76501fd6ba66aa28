import crypto from "node:crypto";
import { syncBuiltinESMExports } from "node:module";

/** Until it is disposed of, the engine's tokens are counted and not drawn. A child's id comes from one, and must replay. */
export function countedTokens(): Disposable {
  const { randomUUID } = crypto;
  function use(mint: typeof randomUUID): void {
    crypto.randomUUID = mint;
    syncBuiltinESMExports();
  }
  let minted = 0;
  use(() => `00000000-0000-4000-8000-${String(++minted).padStart(12, "0")}`);
  return { [Symbol.dispose]: () => use(randomUUID) };
}
