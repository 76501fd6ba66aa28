import { spawn } from "node:child_process";
import { once } from "node:events";
import { availableParallelism } from "node:os";
import { setTimeout } from "node:timers/promises";
import { freePort } from "@rienda/runner/free-port";
import { ensureProgram, SetupError, tieToThisProcess } from "../../infra/toolchain/index.mjs";
import { ensureModel, type Model } from "./model-files.ts";

export type LocalModel = { name: string; env: Record<string, string>; stop(): Promise<void> };

const LLAMA_SERVER = {
  id: "llama.cpp",
  label: "llama.cpp",
  commands: ["llama-server"],
  conda: "llama.cpp>=9222[build=cpu*]",
};

const LOAD_TIMEOUT_MS = 300_000;

/** Serves a small language model on loopback, after installing llama.cpp and downloading the model if need be. */
export async function startLocalModel(): Promise<LocalModel> {
  const program = await ensureProgram(LLAMA_SERVER);
  const model = await ensureModel();
  const port = await freePort();
  const origin = `http://127.0.0.1:${port}`;

  const server = spawn(program, serverArguments(model, port), {
    // By default its threads spin while they wait for each other, which starves it on a busy machine.
    env: { OMP_WAIT_POLICY: "PASSIVE", ...process.env },
    stdio: ["ignore", "ignore", "pipe"],
  });
  tieToThisProcess(server, "SIGKILL");
  await once(server, "spawn");
  let log = "";
  server.stderr.on("data", (chunk) => {
    log = (log + chunk).slice(-2000);
  });
  const closed = once(server, "close");
  const stop = async () => {
    // It has nothing to save, and a polite stop waits for the answer in progress.
    server.kill("SIGKILL");
    await closed;
  };

  const deadline = Date.now() + LOAD_TIMEOUT_MS;
  while (!(await isHealthy(origin))) {
    if (server.exitCode !== null || server.signalCode !== null || Date.now() > deadline) {
      await stop();
      throw new SetupError(`llama-server did not start:\n${log}`, `Check that ${model.file} is a whole GGUF model.`);
    }
    await setTimeout(100);
  }
  const env = { RIENDA_MODEL: `openai-compatible/${model.name}`, RIENDA_MODEL_BASE_URL: `${origin}/v1` };
  return { name: model.name, env, stop };
}

function serverArguments({ name, file, template }: Model, port: number): string[] {
  return [
    ["--model", file, "--alias", name],
    ["--host", "127.0.0.1", "--port", String(port), "--no-webui"],
    // A single slot has the whole context to itself.
    ["--ctx-size", "8192", "--parallel", "1", "--threads", String(Math.min(availableParallelism(), 8))],
    // Greedy sampling makes runs comparable.
    ["--temp", "0"],
    ["--jinja", ...(template ? ["--chat-template-file", template] : [])],
  ].flat();
}

async function isHealthy(origin: string): Promise<boolean> {
  const response = await fetch(`${origin}/health`, { signal: AbortSignal.timeout(5000) }).catch(() => undefined);
  return response?.ok ?? false;
}
