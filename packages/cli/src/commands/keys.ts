import type { ApiKey } from "@rienda/core";
import { path } from "../client.ts";
import { connect } from "../connection.ts";
import { type JsonOption, shortTime, show, showPage } from "../terminal/listing.ts";
import { inline } from "../terminal/text.ts";

export async function list(options: JsonOption): Promise<void> {
  showPage(
    { data: await connect().all<ApiKey>("/v1/keys"), nextCursor: null },
    options,
    "No keys, other than RIENDA_ADMIN_KEY.",
    {
      ID: (key) => key.id,
      NAME: (key) => key.name,
      ROLES: (key) => key.roles.join(", "),
      GROUPS: (key) => key.groups.join(", "),
      AGENTS: (key) => key.agents?.join(", ") ?? "all",
      TOOLS: (key) => key.tools?.join(", ") ?? "all",
      CREATED: (key) => shortTime(key.createdAt),
    },
  );
}

export async function create(
  name: string,
  options: JsonOption & Partial<Record<"roles" | "groups" | "agents" | "tools", string[]>>,
): Promise<void> {
  const { roles, groups, agents, tools } = options;
  show(
    await connect().post<ApiKey & { secret: string }>("/v1/keys", { name, roles, groups, agents, tools }),
    options,
    (key) => [inline(`Created ${key.id} for ${key.name}. Its secret is shown only now:`), inline(key.secret)],
  );
}

export async function revoke(id: string, options: JsonOption): Promise<void> {
  show(await connect().send<ApiKey>("DELETE", path`/v1/keys/${id}`), options, (key) =>
    inline(`Revoked ${key.id}, a key of ${key.name}.`),
  );
}
