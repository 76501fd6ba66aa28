import { Environment } from "@marcbachmann/cel-js";
import { messageOf } from "./errors.ts";
import type { Json } from "./json.ts";

export type Expression = (variables: Record<string, Json>) => unknown;

export const SUCCESS_VARIABLES = ["output", "trace", "input"] as const;

type Numeric = number | bigint;

const ARITHMETIC: Record<string, (left: number, right: number) => number> = {
  "+": (left, right) => left + right,
  "-": (left, right) => left - right,
  "*": (left, right) => left * right,
  "/": (left, right) => left / right,
  "%": (left, right) => left % right,
};

function environmentWith(variables: readonly string[]): Environment {
  const environment = new Environment({ homogeneousAggregateLiterals: false });
  for (const name of variables) environment.registerVariable(name, "dyn");
  // Every JSON number is a double, and people write `amount + 1`, not `amount + 1.0`.
  for (const [sign, apply] of Object.entries(ARITHMETIC)) {
    const mixed = (left: Numeric, right: Numeric): number => apply(Number(left), Number(right));
    environment.registerOperator(`double ${sign} int: double`, mixed);
    environment.registerOperator(`int ${sign} double: double`, mixed);
  }
  return environment;
}

function firstLine(error: unknown): string {
  return messageOf(error).split("\n")[0] ?? "";
}

/** Throws on a syntax error or an unknown variable. The result throws on a missing key or a wrong type. */
export function compileExpression(source: string, variables: readonly string[]): Expression {
  const environment = environmentWith(variables);
  const { valid, error } = environment.check(source);
  if (!valid) throw new Error(firstLine(error));
  const evaluate = environment.parse(source);
  return (values) => {
    try {
      return evaluate(values);
    } catch (error) {
      throw new Error(firstLine(error));
    }
  };
}

export function compileCondition(
  source: string,
  variables: readonly string[],
): (variables: Record<string, Json>) => boolean {
  const evaluate = compileExpression(source, variables);
  return (values) => {
    const result = evaluate(values);
    if (typeof result !== "boolean") throw new Error("The expression gave something other than true or false.");
    return result;
  };
}
