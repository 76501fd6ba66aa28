import { type ASTNode, parse, serialize } from "@marcbachmann/cel-js";

/** Each sign, and the sign that says the same with the operands swapped. */
const SWAPPED = { "<": ">", "<=": ">=", ">": "<", ">=": "<=", "==": "==", "!=": "!=" } as const;

export interface Comparison {
  /** An expression, spelled in one standard way. */
  subject: string;
  sign: keyof typeof SWAPPED;
  value: unknown;
}

/** What must hold for a valid CEL condition to be true: one comparison for each part that `&&` joins. */
export function comparisonsIn(source: string): Comparison[] {
  return comparisonsOf(parse(source).ast);
}

/** The texts that a valid CEL expression compares this variable with, by `==`, `!=` or `in`, in any of its parts. */
export function textsComparedWith(variable: string, source: string): string[] {
  const textsIn = (node: ASTNode): string[] => {
    if (node.op === "list") return node.args.flatMap(textsIn);
    return node.op === "value" && typeof node.args === "string" ? [node.args] : [];
  };
  const search = (part: unknown): string[] => {
    if (Array.isArray(part)) return part.flatMap(search);
    const node = Object(part) as ASTNode;
    if (node.op === "==" || node.op === "!=" || node.op === "in")
      if (node.args.some(({ op, args }) => op === "id" && args === variable)) return node.args.flatMap(textsIn);
    return node.op ? search(node.args) : [];
  };
  return search(parse(source).ast);
}

function comparisonsOf(node: ASTNode): Comparison[] {
  if (node.op === "&&") return node.args.flatMap(comparisonsOf);
  if (node.op === "!_") return [compare(node.args, "==", false)];
  if (node.op in SWAPPED) {
    const [sign, [left, right]] = [node.op as Comparison["sign"], node.args as [ASTNode, ASTNode]];
    if (right.op === "value") return [compare(left, sign, right.args)];
    if (left.op === "value") return [compare(right, SWAPPED[sign], left.args)];
  }
  return [compare(node, "==", true)];
}

function compare(subject: ASTNode, sign: Comparison["sign"], value: unknown): Comparison {
  return { subject: serialize(subject), sign, value: typeof value === "bigint" ? Number(value) : value };
}
