import type { Rig } from "@rienda/testing";
import { callTool } from "./workbench.ts";

export const typescript = (key: string) => `export default {
  description: "Pays.", effect: "irreversible", execute: () => "paid", key: ({ invoice }, ctx) => ${key},
  inputSchema: { type: "object", properties: { invoice: { type: "string" }, why: {} } },
};`;
export const python = (key: string) => `schema = {"name": "wire", "description": "Pays.", "effect": "irreversible",
    "parameters": {"type": "object", "properties": {"invoice": {"type": "string"}, "why": {}}}}
def key(invoice): return ${key}
def wire(invoice, why): return "paid"`;

export const withVariables = (key: string) =>
  typescript(key).replace("effect:", 'env: ["KEY_FORM", "INVOICE_SECRET"], effect:');
export const SIGNED =
  'process.getBuiltinModule("crypto").createHmac("sha256", process.env.INVOICE_SECRET).update(invoice).digest("hex")';

export const OPTIONS = {
  inProcess: "services",
  files: { "policy.yaml": 'rules: [{ tool: "*", decision: allow }]' },
} as const;

export async function deploy(rig: Rig, files: Record<string, string>) {
  rig.project.write(files);
  await rig.service("tool-worker").reload();
}

/** The effect that the call made, or the one that it is said to repeat. No two calls give the same reason. */
export async function pay(rig: Rig, tool: string, invoice: string, metadata = {}) {
  const { id, status } = await callTool(rig, tool, { invoice, why: crypto.randomUUID() }, metadata);
  if (status === "waiting") return { repeats: (await rig.api.pendingApproval(id)).similarTo };
  const [effect] = await rig.api.effects(id);
  return effect ? { made: effect.id } : { isDuplicate: true };
}
