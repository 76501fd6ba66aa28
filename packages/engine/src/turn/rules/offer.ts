import { isGlob, matchesAny } from "@rienda/core";
import { type Agent, type CatalogTool, digest } from "@rienda/protocol";
import { BUILT_INS, runAgentTool } from "./built-ins.ts";
import { FINISH, finishTool } from "./finish.ts";
import type { Offer, OfferedTool } from "./situation.ts";
import { wireSchema } from "./wire-schema.ts";

/** A tool name that every provider accepts. The hash keeps `fs.write` apart from `fs_write`. */
export function wireName(name: string): string {
  if (/^[A-Za-z_][\w-]{0,63}$/.test(name)) return name;
  const legible = name.replace(/[^\w-]/g, "_").replace(/^(?=[\d-]|$)/, "_");
  return `${legible.slice(0, 55)}_${digest(name).slice(0, 8)}`;
}

export function offerFor(agent: Agent, published: ReadonlyMap<string, CatalogTool>, team: Agent[] = []): Offer {
  const listings = [...published.values()].filter(({ name, enabled }) => enabled && matchesAny(agent.tools, name));
  const builtIns = [
    ...BUILT_INS.filter(({ enabledBy }) => agent[enabledBy]),
    ...(team.length > 0 ? [runAgentTool(team)] : []),
  ];
  const offered: OfferedTool[] = [...listings, ...builtIns, ...(agent.output ? [finishTool(agent.output)] : [])];
  const tools = offered.map(({ name, description, inputSchema }) => ({
    type: "function" as const,
    name: wireName(name),
    description,
    inputSchema: wireSchema(inputSchema),
  }));
  return {
    tools,
    listings: new Map(listings.map((listing) => [wireName(listing.name), listing])),
    builtIns,
    missing: agent.tools.filter((name) => !isGlob(name) && name !== FINISH && !published.has(name)),
    bytes: Buffer.byteLength(JSON.stringify(tools)),
  };
}
