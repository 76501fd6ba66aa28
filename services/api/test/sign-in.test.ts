import { configSchema } from "@rienda/project";
import { expect, test } from "vitest";
import { ownAddress } from "../src/access/attempts.ts";
import { personOf, requireRoles } from "../src/access/people.ts";

const configWith = (more = {}) =>
  configSchema.parse({ oidc: { issuer: "https://login.example.com", clientId: "rienda", ...more } }).oidc;

test.each([
  ["/tasks/t1?tab=plan#step-2", "/tasks/t1?tab=plan#step-2"],
  ["/#/tasks", "/#/tasks"],
  [`/tasks?q=${"x".repeat(3000)}`, "/tasks"],
  ["/a\r\nSet-Cookie: b", "/aSet-Cookie:%20b"],
  ...[
    undefined,
    "tasks",
    "https://other.example/",
    "//other.example",
    "/\\other.example",
    "/\t/other.example",
    "/..//other.example",
    "@other.example",
    "javascript:alert(1)",
    "blob:https://rienda.example/x",
    "/auth/login",
  ].map((asked) => [asked, "/"]),
])("a sign-in returns only to an address of our own: case %#", (asked, address) => {
  expect(ownAddress(asked, "https://rienda.example")).toBe(address);
});

test.each([
  ["groups", { groups: "finance" }, ["finance"]],
  ["groups", { groups: ["/finance", 7, null] }, ["/finance"]],
  ["groups", { groups: [] }, []],
  ["groups", { groups: null }, ["from userinfo"]],
  ["realm_access.roles", { realm_access: { roles: ["finance"] } }, ["finance"]],
  ["https://example.com/groups", { "https://example.com/groups": ["finance"] }, ["finance"]],
])("the claim %s of %j gives %j", (groupsClaim, claims, groups) => {
  const person = personOf(configWith({ groupsClaim }), { email: "a@b", ...claims }, { groups: ["from userinfo"] });
  expect(person.groups).toEqual(groups);
});

test.each([
  [{ email: "a@b", email_verified: "false" }, {}, "has not verified"],
  [{ email: "a@b" }, { email_verified: false }, "has not verified"],
  [{ email: ["a@b"] }, {}, "sent no text"],
  [{ email: "admin" }, {}, "is reserved"],
  [{ email: "a\u202e@b" }, {}, "invisible character"],
  [{ email: "a@b", hasgroups: true }, {}, "too many groups"],
  [{ email: "constructor" }, {}, "has no role"],
  [{ email: "\u212Aim@b" }, {}, "has no role"],
])("%j with the userinfo %j is refused: %s", (token, userinfo, cause) => {
  const config = configWith({ users: { "kim@b": { roles: "admin" } } });
  expect(() => requireRoles(config, personOf(config, token, userinfo))).toThrow(cause);
});
