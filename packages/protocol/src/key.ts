import type { JsonObject } from "./json.ts";

export const ROLES = ["submitter", "caller", "approver", "delegate", "auditor", "operator", "admin"] as const;
export type Role = (typeof ROLES)[number];

/** An administrator has every role, and an operator may do all that an auditor may. */
export function hasRole({ roles }: { roles: readonly Role[] }, ...wanted: Role[]): boolean {
  return roles.some(
    (role) => role === "admin" || wanted.includes(role) || (role === "operator" && wanted.includes("auditor")),
  );
}

/** An API key without its secret, of which only a hash is kept. `name` is the identity, and survives rotation. */
export interface ApiKey {
  id: string;
  name: string;
  roles: Role[];
  groups: string[];
  /** Globs; `null` means all. */
  agents: string[] | null;
  tools: string[] | null;
  /** Set on every task that it submits, over the task's own. Keys stored in format 1 lack it. */
  metadata?: JsonObject;
  createdAt: string;
}
