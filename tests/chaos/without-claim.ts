// Preloaded into every service, this takes the claim out: an effect runs as a read does, and is recorded afterwards.
import { readFileSync } from "node:fs";
import { registerHooks } from "node:module";

const TARGET = new URL("../../packages/core/src/decide/calls.ts", import.meta.url);
const ONLY_READS_SKIP_THE_CLAIM = 'judgement.effect !== "read" || ';

const parts = readFileSync(TARGET, "utf8").split(ONLY_READS_SKIP_THE_CLAIM);
if (parts.length !== 2) {
  throw new Error(`The claim cannot be taken out: ${TARGET} must hold \`${ONLY_READS_SKIP_THE_CLAIM}\` exactly once.`);
}

registerHooks({
  load(url, context, nextLoad) {
    const loaded = nextLoad(url, context);
    return url === TARGET.href ? { ...loaded, source: parts.join("") } : loaded;
  },
});
