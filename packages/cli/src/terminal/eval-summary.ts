import { STAND_IN_MODEL } from "@rienda/core";
import { counted } from "@rienda/protocol";
import { type EvalResult, failuresOf, type Score } from "../eval/scoring.ts";
import { inline, paint, table } from "./text.ts";

const BAR_WIDTH = 30;
const FAILURES_SHOWN = 5;

function percent(share: number): string {
  return `${Math.round(share * 100)}%`;
}

function cells({ passed, runs, rate, interval: [low, high], costPerSuccessUsd: cost, estimated }: Score): string[] {
  const money = cost === null ? "-" : `${estimated ? "~" : ""}$${cost.toFixed(4)}`;
  return [`${passed}/${runs}`, percent(rate), `${percent(low)} to ${percent(high)}`, money];
}

export function evalSummary({ cases, total, ok, regressedOverall }: EvalResult): string[] {
  const hasBaseline = cases.some(({ baselineRate }) => baselineRate !== null);
  const header = ["CASE", "PASSED", "RATE", "95% INTERVAL", "PER SUCCESS", ...(hasBaseline ? ["BASELINE"] : []), ""];
  const rows = cases.map((result) => [
    result.name,
    ...cells(result),
    ...(hasBaseline ? [result.baselineRate === null ? "new" : percent(result.baselineRate)] : []),
    result.outcome === "passed" ? "" : result.outcome,
  ]);
  const reasons = cases.flatMap((result) => {
    const failures = failuresOf(result).slice(0, FAILURES_SHOWN);
    const lines = failures.map(([failure, runs]) => `  ${paint("red", "✗")} ${runs}× ${inline(failure, 400)}`);
    return lines.length > 0 ? ["", paint("bold", inline(result.name)), ...lines] : [];
  });
  const troubled = cases.filter(({ outcome }) => outcome !== "passed").length;
  const trouble = troubled > 0 ? `${troubled} of ${counted(cases.length, "case")} did not pass.` : "";
  const verdict = ok
    ? paint("green", hasBaseline ? "No regression." : `${counted(cases.length, "case")} passed.`)
    : paint("red", `${trouble} ${regressedOverall ? "The overall rate is below the baseline's." : ""}`.trim());
  const standIn =
    "The replies came from the project's stand-in, so this tests gates and policy, not instructions. Set RIENDA_MODEL for those.";
  return [
    ...table(header, [...rows, ["(all)", ...cells(total)]]),
    ...reasons,
    "",
    verdict,
    ...(cases.some(({ model }) => model === STAND_IN_MODEL) ? [paint("yellow", standIn)] : []),
  ];
}

/** Drawn on a terminal only. */
export class ProgressBar implements Disposable {
  readonly #total: number;
  #done = 0;
  #failed = 0;

  constructor(total: number) {
    this.#total = total;
    this.#draw();
  }

  advance(hasPassed: boolean): void {
    this.#done++;
    if (!hasPassed) this.#failed++;
    this.#draw();
  }

  [Symbol.dispose](): void {
    if (process.stderr.isTTY) process.stderr.write("\r\x1b[K");
  }

  #draw(): void {
    const bar = "█".repeat(Math.floor((this.#done / this.#total) * BAR_WIDTH)).padEnd(BAR_WIDTH, "░");
    const failed = this.#failed > 0 ? `, ${this.#failed} failed` : "";
    if (process.stderr.isTTY) process.stderr.write(`\r\x1b[K${bar} ${this.#done}/${this.#total} runs${failed}`);
  }
}
