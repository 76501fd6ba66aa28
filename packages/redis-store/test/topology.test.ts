import { expect, test } from "vitest";
import { optionsFor } from "../src/topology.ts";

test.each([
  ["redis://cache", { host: "cache", port: 6379, db: 0, password: undefined }],
  ["redis://ana:p@ss:w,rd=@[::1]:7000/2", { host: "::1", port: 7000, db: 2, username: "ana", password: "p@ss:w,rd=" }],
  ["rediss://:50%25de%2F@cache", { password: "50%de/", tls: { servername: "cache" } }],
  [
    "redis+sentinel://:secret@a,b:1/main?sentinelPassword=x,y",
    {
      sentinels: [
        { host: "a", port: 26_379 },
        { host: "b", port: 1 },
      ],
      name: "main",
      password: "secret",
      sentinelPassword: "x,y",
    },
  ],
])("%s is read", (url, options) => {
  expect(optionsFor(url)).toMatchObject(options);
});

test.each([
  ["redis://:50%de@cache", "has a % that is no escape"],
  ["redis://:a/b@cache", "is not a Redis URL"],
  ["redis://ana:12#34@cache", "is not a Redis URL"],
  ["redis://ana:12?34@cache", "is not a Redis URL"],
  ["redis://a,b", "is not a Redis URL"],
  ["redis+sentinel://a,b", "is not a Redis URL"],
  ["http://cache", "is not a Redis URL"],
  ["cache:6379", "is not a Redis URL"],
])("%s is refused", (url, cause) => {
  expect(() => optionsFor(url)).toThrow(cause);
});
