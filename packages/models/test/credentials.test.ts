import { Folder, MOCK_KEY, MockModel } from "@rienda/testing";
import { afterAll, afterEach, expect, test, vi } from "vitest";
import { Models } from "../src/index.ts";
import { withoutKeys } from "../src/variables.ts";

const mock = await MockModel.start();
afterAll(() => mock[Symbol.asyncDispose]());
afterEach(() => vi.unstubAllEnvs());

async function ask(model, change, answer = { text: "ok" }) {
  const script = mock.script(answer);
  const prompt = [{ role: "user", content: [{ type: "text", text: script.input }] }];
  const result = await new Models({ ...mock.env, ...change }).call(model, { prompt, maxOutputTokens: 100 });
  return { ...result, received: script.requests[0]?.received };
}

test("Bedrock checks the signature, and takes an API key or a profile instead", async () => {
  const model = "bedrock/meta.llama4-scout-17b-instruct-v1:0";
  expect((await ask(model, { AWS_SECRET_ACCESS_KEY: "another" })).failure.message).toContain("key is wrong");
  const withKey = await ask(model, { AWS_BEARER_TOKEN_BEDROCK: MOCK_KEY });
  expect(withKey.received.headers.authorization).toBe(`Bearer ${MOCK_KEY}`);

  using folder = new Folder({
    credentials: `[pay]\naws_access_key_id=AKIDMOCK\naws_secret_access_key=${MOCK_KEY}\naws_session_token=the-session-token`,
  });
  vi.stubEnv("AWS_EC2_METADATA_DISABLED", "true");
  const profile = { AWS_ACCESS_KEY_ID: "", AWS_SHARED_CREDENTIALS_FILE: `${folder.path}/credentials` };
  expect(await ask(model, { ...profile, AWS_PROFILE: "pay" })).toHaveProperty("reply");
  expect((await ask(model, { ...profile, AWS_PROFILE: "absent" })).failure).toMatchObject({
    kind: "lasting",
    message: expect.stringContaining("No credentials were found"),
  });
});

test("with no key, Azure is called with the managed identity's token", async () => {
  vi.stubEnv("AZURE_TOKEN_CREDENTIALS", "ManagedIdentityCredential");
  vi.stubEnv("IDENTITY_ENDPOINT", `${mock.url}/azure/token`);
  vi.stubEnv("IDENTITY_HEADER", MOCK_KEY);
  const { received } = await ask("azure/gpt-5-mini", { AZURE_API_KEY: "" });
  expect(received.headers.authorization).toBe(`Bearer ${MOCK_KEY}`);
});

test.each([
  ["azure/gpt-5-mini", "AZURE_OPENAI_ENDPOINT"],
  ["bedrock/amazon.nova-pro-v1:0", "AWS_REGION"],
  ["vertex/gemini-2.5-flash", "GOOGLE_VERTEX_PROJECT"],
])("%s without %s fails at once, by name", async (model, variable) => {
  const { failure } = await ask(model, { [variable]: "" });
  expect(failure).toMatchObject({ kind: "lasting", unsent: true, message: expect.stringContaining(variable) });
});

test("a base URL keeps its query", async () => {
  const { received } = await ask("openai-compatible/mock", { RIENDA_MODEL_BASE_URL: `${mock.url}/v1/?api-version=7` });
  expect(received.path).toBe("/v1/chat/completions?api-version=7");
});

test.each(["anthropic/claude-haiku-4-5", "bedrock/amazon.nova-pro-v1:0", "vertex/gemini-2.5-flash"])(
  "%s gets RIENDA_MODEL_HEADERS, and no failure quotes them",
  async (model) => {
    const refusal = { status: 403, body: "No gateway-secret here." };
    const { received, failure } = await ask(model, { RIENDA_MODEL_HEADERS: '{"X-Gate":"gateway-secret"}' }, refusal);
    expect(received.headers["x-gate"]).toBe("gateway-secret");
    expect(failure.message).not.toContain("gateway-secret");
  },
);

test.each(["X-Gate: secret", '["secret"]', '{"X Gate":"secret"}', '{"X-Gate":"a\\nsecret"}', '{"X-Gate":1}'])(
  "RIENDA_MODEL_HEADERS=%s is refused by name",
  async (written) => {
    const { failure } = await ask("openai/gpt-5-mini", { RIENDA_MODEL_HEADERS: written });
    expect(failure).toMatchObject({
      kind: "lasting",
      message: expect.stringMatching(/^RIENDA_MODEL_HEADERS(?!.*secret)/),
    });
  },
);

test("a short key that a provider quotes is masked, and a stand-in for one is not", () => {
  expect(withoutKeys("Bad key ab12c, none given", { OPENAI_API_KEY: "ab12c", OLLAMA_API_KEY: "none" })).toBe(
    "Bad key [masked OPENAI_API_KEY], none given",
  );
});
